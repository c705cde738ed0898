#include "setup/plan.h"

#include "base/files.h"
#include "base/text.h"
#include "host/nfs_server.h"
#include "host/system.h"
#include "report/describe.h"
#include "support/fake_host.h"

// Hosts that the lab does not have: other distributions, cards, no systemd.
namespace nfsordma::setup {
namespace {

class Planning : public testing::Test {
 protected:
  Planning() { host_.as_stock(); }

  // Everything that a dry run would say.
  static std::string text_of(const Plan& plan) {
    std::vector<std::string> lines;
    for (const Change& change : plan.to_do()) {
      const auto* file = std::get_if<WriteFile>(&change.step);
      lines.push_back(file == nullptr ? command_of(change.step) : file->diff());
    }
    return join(lines, "\n") + "\n" + join(plan.warnings, "\n") + join(plan.notes, "\n") + plan.outcome +
           (plan.obstacle ? error_of([&] { throw Error(*plan.obstacle); }) : "");
  }

  std::string device(const std::string& netdev, const std::string& driver = "rxe", bool link_local = false) {
    return text_of(plan_device({host_.tree()}, {driver, netdev, link_local}));
  }

  std::string server(const ServerRequest& request = {}) {
    return text_of(plan_server({host_.with_sysfs("mlx5-ib").tree()}, request));
  }

  ServerRequest exporting(const std::string& options = "") const {
    return {ExportRequest{host_.root(), "192.0.2.0/24", options}};
  }

  FakeHost host_;
};

TEST_F(Planning, MakesAMissingExportForTheSquashedRoot) {
  const std::string path = host_.root() + "/new/export";
  const auto with = [&](const std::string& options) { return server({ExportRequest{path, "192.0.2.0/24", options}}); };
  EXPECT_THAT(with(""),
              HasSubstr("mkdir " + host_.root() + "/new\ninstall -d -o 65534 -g 65534 " + path + "\nexportfs"));
  EXPECT_THAT(with("anonuid=7,anongid=8"), HasSubstr("install -d -o 7 -g 8 "));
  EXPECT_THAT(with("ro"), HasSubstr("mkdir " + path + "\n"));
  EXPECT_THAT(server(exporting()), Not(HasSubstr("install -d")));
}

TEST_F(Planning, AddsTheListenerThroughTheUnitWhereNoDropInIsRead) {
  host_.file("/nfsordma/nfs-utils-drop-ins", "no");
  EXPECT_THAT(server(), AllOf(HasSubstr("ExecStartPost=-/bin/sh -c 'echo rdma 20049"),
                              Not(HasSubstr("50-nfsordma.conf")), Not(HasSubstr("exit "))));
  host_.file("/etc/systemd/system/nfs-server.service.d/override.conf",
             "ExecStartPost=/bin/sh -c 'echo rdma 20049 >/proc/fs/nfsd/portlist'\n");
  EXPECT_THAT(text_of(plan_server({host_.tree()}, {})),
              AllOf(HasSubstr("exit 1"), HasSubstr("adds a listener by hand")));
}

TEST_F(Planning, WritesNoFileOfTheServerOnTrueNas) {
  for (const auto& [mark, content] : {std::pair{"/usr/bin/midclt", ""},
                                      {"/etc/systemd/system/nfs-server.service.d/override.conf",
                                       "[Unit]\nConditionDirectoryNotEmpty=!/etc/exports.d\n"}}) {
    host_.file(mark, content);
    EXPECT_THAT(server(exporting()), AllOf(HasSubstr("exit 1"), HasSubstr("TrueNAS"))) << mark;
    EXPECT_THAT(text_of(plan_server({.tree = host_.tree(), .temporary = true}, exporting())),
                AllOf(Not(HasSubstr("exit ")), Not(HasSubstr("/etc/"))));
    host_.remove(mark);
  }
}

TEST_F(Planning, SaysThatNfsdctlWillBindTheListenerElsewhere) {
  FakeHost host;
  host.as_healthy()
      .file("/usr/lib/systemd/system/nfs-server.service", "ExecStart=/usr/sbin/nfsdctl autostart\n")
      .file("/etc/nfs.conf", "[nfsd]\nhost=198.51.100.1\n");
  EXPECT_THAT(text_of(plan_server({host.tree()}, {})),
              AllOf(HasSubstr("only to 198.51.100.1"), HasSubstr("/etc/nfs.conf:2")));
  host.file("/etc/nfs.conf", "[nfsd]\nhost=nfs-admin\n");
  EXPECT_THAT(text_of(plan_server({host.tree()}, {})), HasSubstr("only to the addresses of 'nfs-admin'"));
}

TEST_F(Planning, ADryRunBeginsWithTheRefusal) {
  Plan plan = plan_server({host_.tree()}, {});
  plan.obstacle = cannot_test("exportfs is not installed");
  EXPECT_THAT(report::describe_setup(plan, true, {}).title, testing::StartsWith("A real run would be refused"));
}

TEST_F(Planning, MakesNoDirectoryWhereADiskMayBeMissing) {
  const std::string disk = host_.root() + "/disk";
  const auto refusal = [&] { return error_of([&] { server({ExportRequest{disk + "/export", "192.0.2.0/24"}}); }); };
  for (const std::string& exported : {disk + "/export", disk, disk + "/other"}) {
    host_.file("/etc/exports", exported + " 198.51.100.0/24(rw)\n");
    EXPECT_THAT(refusal(), AllOf(HasSubstr("exit 2"), HasSubstr(exported + ", although /etc/exports:1 exports it")));
  }
  const std::string unit = host::unit_name_for(disk) + ".mount";
  host_.link("/etc/systemd/system/local-fs.target.wants/" + unit, "../" + unit);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("exit 2"), HasSubstr(unit + " puts there is not mounted")));
  // An entry that cannot be resolved must not hide the next one.
  host_.link("/loop", "loop")
      .file("/etc/fstab", "/dev/vdb " + host_.root() + "/loop/x ext4\n/dev/sdb " + disk + " xfs\n");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("exit 2"), HasSubstr("/etc/fstab:2 puts there is not mounted")));
}

TEST_F(Planning, MakesNoDirectoryAtOrBelowWhatIsNotOne) {
  host_.link("/dangling", "nowhere").file("/file", "");
  for (const char* path : {"/dangling", "/dangling/below", "/file", "/file/below/it"}) {
    EXPECT_THAT(error_of([&] { plan_server({}, {ExportRequest{host_.root() + path, "192.0.2.0/24"}}); }),
                AllOf(HasSubstr("exit 2"), HasSubstr("is not a directory")))
        << path;
  }
}

TEST_F(Planning, ADirectoryThatCouldNotBeMadeNeedsNoUndoing) {
  const MakeDirectory step{host_.file("/file", "").root() + "/file/below"};
  EXPECT_THAT(error_of([&] { step.apply(); }), HasSubstr("Not a directory"));
  EXPECT_NO_THROW(step.revert());
}

TEST_F(Planning, GivesNoDirectoryAwayThroughALinkThatCameAfterThePlan) {
  host_.directory("/elsewhere").link("/planned", "elsewhere");
  const MakeDirectory step{host_.root() + "/planned/export", {{::getuid(), ::getgid()}}};
  EXPECT_THAT(error_of([&] { step.apply(); }), HasSubstr("has become a symbolic link"));
  EXPECT_FALSE(path_exists(host_.root() + "/elsewhere/export"));
}

TEST_F(Planning, NeverPutsASoftDeviceOnACard) {
  host_.with_sysfs("mlx5-roce-vlan-hole-x4")
      .with_interface("enp1s0f0np0")
      .with_interface("vmbr1", "bridge")
      .link("/sys/class/net/vmbr1/lower_enp1s0f0np0", "x");
  for (const char* netdev : {"enp1s0f0np0", "vmbr1"}) {
    EXPECT_THAT(device(netdev),
                AllOf(HasSubstr("has RDMA in hardware, on rocep1s0f0"), Not(HasSubstr("rdma link add"))));
  }
  const std::string card = "/sys/bus/pci/devices/0000:3b:00.0";
  host_.file(card + "/vendor", "0x15b3\n").file(card + "/class", "0x020000\n").directory(card + "/net/eth1");
  EXPECT_THAT(device("eth1"), HasSubstr("exit 3: eth1 is on this host's ConnectX card"));
  host_.link(card + "/driver", "../bnxt_en");
  EXPECT_THAT(device("eth1"), AllOf(HasSubstr("exit 3"), HasSubstr("modprobe bnxt_re")));
  host_.directory("/sys/module/bnxt_re");
  EXPECT_THAT(device("eth1"), Not(HasSubstr("exit 3"))) << "This model has no RDMA.";
  EXPECT_THAT(server(), HasSubstr("needs no port opened"));
}

TEST_F(Planning, RefusesAnInterfaceThatRxeCannotUse) {
  host_.with_interface("eth1.30", "vlan")
      .with_interface("vmbr0", "bridge")
      .link("/sys/class/net/eth1/master", "../vmbr0")
      .with_interface("a$b");
  EXPECT_THAT(error_of([&] { device("eth1.30"); }), HasSubstr("exit 2: eth1.30 is a VLAN"));
  EXPECT_THAT(error_of([&] { device("eth1"); }), HasSubstr("setup rxe vmbr0"));
  EXPECT_THAT(error_of([&] { device("a$b"); }), HasSubstr("cannot be written in a systemd unit"));
  EXPECT_THAT(device("eth1.30", "siw"), HasSubstr("Debian's kernels leave it out"));
}

TEST_F(Planning, OffersTheLinkLocalAddressWithoutBouncingTheLink) {
  EXPECT_THAT(device("eth1"), Not(HasSubstr("--link-local")));
  host_.file("/nfsordma/addresses", "eth1 192.0.2.20/24\n");
  EXPECT_THAT(device("eth1"), AllOf(HasSubstr("--link-local adds it"), Not(HasSubstr("ip address"))));
  EXPECT_THAT(device("eth1", "rxe", true), AllOf(HasSubstr("ip address add fe80::200:5eff:fe00:5301/64 dev eth1"),
                                                 HasSubstr("addr_gen_mode = 0"), Not(HasSubstr(" down"))));
}

TEST_F(Planning, SetsTheTosOnlyWhereItWouldCount) {
  const auto tos = [&](unsigned value) { return text_of(plan_client_tos({host_.tree()}, value)); };
  EXPECT_THAT(tos(106), HasSubstr("exit 3: configfs is not mounted"));
  host_.file("/proc/self/mountinfo", "2 1 0:9 / /sys/kernel/config rw - configfs configfs rw\n");
  EXPECT_THAT(tos(106), HasSubstr("exit 3: this host has no RoCE port"));
  host_.remove("/etc/systemd")
      .as_healthy()
      .with_connectx()
      .file("/proc/self/mountinfo", "2 1 0:9 / /sys/kernel/config rw - configfs c rw\n");
  EXPECT_THAT(tos(96), AllOf(HasSubstr("&& echo 96 > " + card_tos), HasSubstr("nfsordma-tos-mlx5_0-1.service"),
                             Not(HasSubstr("exit "))));
  EXPECT_THAT(tos(106), Not(HasSubstr("&& echo 106")));
  host_.file(card_device + "/tc/1/traffic_class", "Global tclass=106\n");
  EXPECT_THAT(tos(96), HasSubstr("forces ToS 106"));
}

TEST_F(Planning, ThreadsAloneAddNoListenerAndStartNoServer) {
  const ServerRequest request{.values = {{ServerValue::threads, 32}}};
  host_.file(host::threads_path, "0\n");
  EXPECT_THAT(server(request), HasSubstr("exit 3: the NFS server is not running"));
  host_.file(host::threads_path, "8\n");
  EXPECT_THAT(text_of(plan_server({host_.tree()}, request)), AllOf(HasSubstr("echo 32 > "), HasSubstr("threads=32"),
                                                                   Not(HasSubstr("20049")), Not(HasSubstr("exit "))));
}

TEST_F(Planning, NamesAMissingPackageInTheDistributionsWords) {
  host_.remove("/usr/sbin/exportfs");
  EXPECT_THAT(server(), HasSubstr("started from a container"));
  host_.file("/proc/fs/nfsd/portlist", "");
  EXPECT_THAT(server(), HasSubstr("apt-get install nfs-kernel-server"));
  host_.file("/etc/os-release", "ID=\"almalinux\"\nID_LIKE=\"rhel centos fedora\"\n");
  EXPECT_THAT(server(), HasSubstr("dnf install nfs-utils"));
  host_.file("/etc/os-release", "ID=arch\n");
  EXPECT_THAT(server(), AllOf(HasSubstr("what Debian calls nfs-kernel-server"), Not(HasSubstr("apt-get"))));
  host_.file("/etc/os-release", "ID=nixos\n");
  EXPECT_THAT(server(), HasSubstr("exit 1: NixOS builds /etc"));
  host_.file("/etc/os-release", "ID=ubuntu\nID_LIKE=debian\n").file("/lib/modules/6.1.0/modules.dep", "");
  EXPECT_THAT(device("eth1"), HasSubstr("apt-get install linux-modules-extra-6.1.0"));
}

TEST_F(Planning, OnRhelTheServerIsEnabledAndItsOwnConfigurationSuffices) {
  host_.file("/etc/nfs.conf", "[nfsd]\nrdma=y\nrdma-port=20049\n")
      .file("/proc/fs/nfsd/portlist", "")
      .remove("/etc/systemd/system/multi-user.target.wants/nfs-server.service")
      .file("/usr/lib/systemd/system/nfs-server.service", "");
  EXPECT_THAT(server(), AllOf(HasSubstr("ln -s /usr/lib/systemd/system/nfs-server.service"),
                              HasSubstr("systemctl start nfs-server"), Not(HasSubstr("nfs.conf.d"))));
  host_.file("/usr/sbin/pacemakerd", "");
  EXPECT_THAT(server(), AllOf(HasSubstr("exit 1: the NFS server is not running, and setup does not start it"),
                              Not(HasSubstr("ln -s"))));
}

TEST_F(Planning, WithoutSystemdItSaysWhatItCouldNotDo) {
  host_.remove("/run/systemd");
  EXPECT_THAT(device("eth1"), AllOf(HasSubstr("At boot, run: rdma link add"), Not(HasSubstr("/etc/systemd"))));
  EXPECT_THAT(server(), AllOf(HasSubstr("+rdma-port=20049"), HasSubstr("At boot, start the NFS server"),
                              Not(HasSubstr("systemctl"))));
  host_.file("/proc/fs/nfsd/portlist", "");
  EXPECT_THAT(server(), HasSubstr("exit 3: the NFS server is not running"));
}

TEST_F(Planning, ReadsWhatNfsConfAlreadySays) {
  host_.file("/etc/nfs.conf", "[nfsd]\nrdma=20050\n");  // The form that nfsdctl ignores.
  EXPECT_THAT(server(),
              AllOf(HasSubstr("+rdma=y\n+rdma-port=20050"), HasSubstr("echo 'rdma 20050'"), Not(HasSubstr("exit "))));
  EXPECT_THAT(server({.port = 20049}), HasSubstr("exit 1: /etc/nfs.conf:2 asks for RDMA on port 20050"));
  host_.file("/etc/nfs.conf", "").file("/etc/nfs.conf.d/site.conf", "[nfsd]\nrdma=n\n");
  EXPECT_THAT(server(), HasSubstr("exit 1: /etc/nfs.conf.d/site.conf:2 is read after"));
  host_.remove("/etc/nfs.conf.d").file("/etc/rc.local", "echo rdma 20049 > /proc/fs/nfsd/portlist\n");
  EXPECT_THAT(server(), HasSubstr("exit 1: /etc/rc.local:1 adds a listener by hand"));
  host_.remove("/etc/rc.local").file("/etc/nfs.conf.d/50-nfsordma.conf", "# mine\n");
  EXPECT_THAT(server(), HasSubstr("is not setup's to replace"));
}

TEST_F(Planning, LeavesAnExportToItsOwner) {
  const std::string line = host_.root() + " 192.0.0.0/16(ro)\n";
  host_.file("/var/lib/nfs/etab", line);
  EXPECT_THAT(server(exporting("rw")), AllOf(HasSubstr("exit 1"), HasSubstr("with other options: ro")));
  EXPECT_THAT(server(exporting("ro")), AllOf(HasSubstr("in no file"), Not(HasSubstr("exit 1")),
                                             Not(HasSubstr("exports.d")), Not(HasSubstr("exportfs -i"))));
  host_.file("/etc/exports.d/zfs.exports", line);
  EXPECT_THAT(server(exporting()), AllOf(HasSubstr("by /etc/exports.d/zfs.exports:1"), Not(HasSubstr("zz-nfsordma"))));
  host_.remove("/etc/exports.d").file("/var/lib/nfs/etab", host_.root() + " 192.0.2.128/25(ro)\n");
  EXPECT_THAT(error_of([&] { server(exporting()); }), HasSubstr("would override"));
}

TEST_F(Planning, AHostsNameAndAddressAreOneClient) {
  host_.file("/var/lib/nfs/etab", host_.root() + " localhost(ro)\n");
  EXPECT_THAT(server({ExportRequest{host_.root(), "127.0.0.1"}}),
              AllOf(HasSubstr("already exported to localhost"), Not(HasSubstr("exportfs -i"))));
}

TEST_F(Planning, RefusesAPathThatNfsUtilsWouldReadAsAnother) {
  host_.directory("/a\\040b");
  EXPECT_THAT(error_of([&] { server({ExportRequest{host_.root() + "/a\\040b", "192.0.2.1"}}); }),
              HasSubstr("backslash"));
}

TEST_F(Planning, SaysWhenTheExportedFileSystemWillNotBeThereAtBoot) {
  host_.file("/proc/self/mountinfo", "1 0 8:1 / " + host_.root() + " rw - xfs /dev/sdb1 rw\n");
  EXPECT_THAT(server(exporting()), HasSubstr("Neither fstab nor a unit mounts"));
  host_.file("/etc/fstab", "/dev/sdb1 " + host_.root() + " xfs defaults\n");
  EXPECT_THAT(server(exporting()), Not(HasSubstr("Neither")));
}

TEST_F(Planning, GivesAnFsidOnlyWhereOneIsNeeded) {
  EXPECT_THAT(server(exporting()), HasSubstr("192.0.2.0/24(rw,sync,root_squash,no_subtree_check)\n"));
  host_.file("/proc/self/mountinfo", "1 0 0:40 / / rw - tmpfs x rw\n")
      .file("/etc/exports", "/srv/b 192.0.2.5(fsid=7)\n");
  EXPECT_THAT(server(exporting()), HasSubstr("no_subtree_check,fsid="));
  EXPECT_THAT(error_of([&] { server(exporting("fsid=7")); }), HasSubstr("/srv/b already has fsid=7"));
}

}  // namespace
}  // namespace nfsordma::setup
