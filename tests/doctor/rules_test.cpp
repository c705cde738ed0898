#include <fmt/core.h>

#include "base/files.h"
#include "doctor/diagnosis.h"
#include "doctor/rule.h"
#include "support/fake_host.h"

namespace nfsordma::doctor {
namespace {

using Spoil = std::function<void(FakeHost&)>;

const std::string vendor_index = "updates/dkms/ib_core.ko:\nkernel/net/rpcrdma.ko:\n";

std::vector<Finding> findings_of(const FakeHost& host, std::optional<Role> role = {}) {
  return diagnose(host.tree(), {.role = role}).findings;
}

// "fail port.state: ...", for all that are no pass and not unknown.
std::vector<std::string> complaints(const FakeHost& host, std::optional<Role> role = {}) {
  std::vector<std::string> lines;
  for (const Finding& each : findings_of(host, role)) {
    if (each.status < Status::unknown) {
      lines.push_back(fmt::format("{} {}: {} {}", name_of(each.status), each.id, each.summary, each.fix()));
    }
  }
  return lines;
}

Spoil writing(const std::string& path, const std::string& content) {
  return [=](FakeHost& host) { host.file(path, content); };
}

Spoil removing(const std::string& path) {
  return [=](FakeHost& host) { host.remove(path); };
}

Spoil exporting(const std::string& content) {
  return [=](FakeHost& host) { host.file("/etc/exports", content).file("/var/lib/nfs/etab", content); };
}

TEST(Rules, AHealthyHostGetsNoComplaint) {
  FakeHost host;
  host.as_healthy();
  EXPECT_THAT(complaints(host), IsEmpty());
  EXPECT_GT(findings_of(host).size(), 20U);
}

TEST(Rules, EachFaultIsTheFirstFinding) {
  const std::string card = "/sys/bus/pci/devices/0000:3b:00.0";
  const std::vector<std::tuple<std::string, std::string, Spoil>> cases{
      {"fail module.rpcrdma", "apt-get install --reinstall linux-image-6.1.0",
       writing("/lib/modules/6.1.0/modules.dep", "")},
      {"fail module.rpcrdma", "dnf install kernel-modules-6.1.0",
       [](FakeHost& host) {
         host.file("/lib/modules/6.1.0/modules.dep", "")
             .file("/etc/os-release", "ID=\"rocky\"\nID_LIKE=\"rhel centos\"\n");
       }},
      {"fail module.rpcrdma", "kernel's command line", writing("/proc/cmdline", "ro module_blacklist=a,rpcrdma\n")},
      {"fail module.vendor-stack", "mlnx-nfsrdma-dkms", writing("/lib/modules/6.1.0/modules.dep", vendor_index)},
      {"fail module.vendor-stack", "stub", writing("/sys/module/svcrdma/version", "2.0.1\n")},
      {"fail module.vendor-stack", "does not fit",
       writing("/nfsordma/kernel-log", "rpcrdma: Unknown symbol ib_alloc_cq (err 0)\n")},
      {"warn module.next-kernel", "6.2.0", writing("/lib/modules/6.2.0/modules.dep", vendor_index)},
      {"warn module.operator", "UNLOAD_STORAGE_MODULES",
       [](FakeHost& host) { host.directory("/run/mellanox/drivers").file("/sys/module/rpcrdma/refcnt", "2\n"); }},
      {"warn module.gpudirect", "not affected",
       writing("/nfsordma/kernel-log", "failing symbol_get of non-GPLONLY symbol rpcrdma_register_nvfs_dma_ops\n")},
      {"fail module.log", "registration",
       writing("/nfsordma/kernel-log", "rpcrdma: 'frwr' mode is not supported by device x\n")},
      {"warn module.nfs-utils", "apt-get install nfs-common", removing("/usr/sbin/mount.nfs")},
      {"fail device.present", "setup rxe eth1", removing("/sys/class/infiniband/rxe0")},
      {"fail device.present", "modprobe mlx5_ib",
       [&](FakeHost& host) {
         host.remove("/sys/class/infiniband/rxe0")
             .file(card + "/vendor", "0x15b3\n")
             .file(card + "/class", "0x020000\n");
       }},
      {"warn device.namespace", "host networking",
       [](FakeHost& host) { host.link("/proc/1/ns/net", "net:[1]").link("/proc/self/ns/net", "net:[2]"); }},
      {"warn device.user-space", "ibverbs-providers",
       writing("/nfsordma/user-space.json", R"({"has_providers": false})")},
      {"fail port.state", "cable", writing(rxe_port + "/state", "1: DOWN\n")},
      {"fail port.bridge", "setup rxe vmbr0",
       [](FakeHost& host) { host.with_interface("vmbr0", "bridge").link("/sys/class/net/eth1/master", "../vmbr0"); }},
      {"warn gid.default", "--link-local", writing("/nfsordma/addresses", "eth1 192.0.2.20/24\n")},
      {"fail route.device", "Protocol error",
       writing("/nfsordma/routes.json",
               R"([{"host": "nas", "address": "198.51.100.1", "source": "198.51.100.2", "netdev": "eth0"}])")},
      {"warn route.subnets", "arp_ignore",
       [](FakeHost& host) {
         host.file(rxe_port + "/gid_attrs/ndevs/1", "eth2\n")
             .file("/proc/sys/net/ipv4/conf/all/arp_ignore", "0\n")
             .file("/proc/sys/net/ipv4/conf/all/arp_filter", "0\n")
             .file("/nfsordma/addresses", "eth1 192.0.2.20/24\neth1 fe80::200:5eff:fe00:5301/64\neth2 192.0.2.20/24\n");
       }},
      {"fail firewall.rules", "udp dport 4791 accept",
       writing(
           "/nfsordma/nft-ruleset.json",
           R"({"nftables": [{"chain": {"family": "inet", "table": "t", "name": "c", "type": "filter", "hook": "input", "policy": "drop"}}]})")},
      {"warn fabric.errors", "PFC", writing(rxe_port + "/hw_counters/retry_exceeded_err", "4000\n")},
      {"warn listener.hook", "/etc/cron.d/nfs:1",
       writing("/etc/cron.d/nfs", "@reboot root echo rdma 20049 >/proc/fs/nfsd/portlist\n")},
      {"fail listener.rdma", "not on a reload", writing("/proc/fs/nfsd/portlist", "tcp 2049\n")},
      {"warn listener.rdma", "Ganesha",
       [](FakeHost& host) { host.file("/proc/fs/nfsd/portlist", "").file("/run/ganesha/ganesha.pid", "1"); }},
      {"warn listener.config", "nfsdctl",
       [](FakeHost& host) {
         host.file("/etc/nfs.conf", "[nfsd]\nrdma=20049\n")
             .file("/usr/lib/systemd/system/nfs-server.service",
                   "ExecStart=/bin/sh -c 'nfsdctl autostart || rpc.nfsd'\n");
       }},
      {"warn export.syntax", "never edit the file that ZFS makes",
       [](FakeHost& host) { host.copy("exports/zfs-style.exports", "/etc/exports.d/zfs.exports"); }},
      {"fail export.folder", "/srv/a does not exist",
       writing("/nfsordma/export-directories.json", R"([{"path": "/srv/a"}])")},
      {"fail export.fsid", "both have fsid=1", exporting("/srv/a *(fsid=1,insecure)\n/srv/b *(fsid=1,insecure)\n")},
      {"fail export.fsid",
       "requires fsid=", writing("/proc/self/mountinfo", "1 0 0:40 / /srv/a rw - fuse.mergerfs x rw\n")},
      {"warn export.active", "exportfs -a", writing("/etc/exports", "/srv/a 192.0.2.0/24(ro,insecure)\n")},
      {"warn export.secure", "can act as root", exporting("/srv/a 192.0.2.0/24(rw,no_root_squash)\n")},
      {"warn export.secure", "open to everyone", exporting("/srv/a *(rw)\n")},
      {"warn export.secure", "open to everyone", exporting("/srv/a 0.0.0.0/0(rw)\n")},
      {"warn export.secure", "say `secure` explicitly", exporting("/srv/a 192.0.2.0/24(rw,secure)\n")},
      {"warn export.secure", "say `secure` explicitly",
       [](FakeHost& host) {
         host.file("/etc/exports", "/srv/a -secure node1(rw)\n")
             .file("/var/lib/nfs/etab", "/srv/a node1.example.org(rw,secure)\n");
       }},
      {"fail mount.options", "TLS", writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,xprtsec=tls\n")},
      {"fail mount.options", "address family", writing("/etc/fstab", "[2001:db8::1]:/srv/a /mnt/a nfs proto=rdma\n")},
      {"fail mount.options", "`port=2O049`", writing("/etc/fstab", "nas:/a /mnt/b nfs rdma,port=2O049\n")},
      {"fail mount.options", "`tcp` wins",
       [](FakeHost& host) {
         host.file("/etc/auto.master", "/auto /etc/map\n").file("/etc/map", "a -rdma,tcp \\\n nas:/compass # new\n");
       }},
      {"fail mount.ignored-line", "put 0 0 before it", writing("/etc/fstab", "nas:/a /mnt/a nfs rdma # fast, new\n")},
      {"fail mount.transport", "-o proto=rdma,vers=4.2,ro,sec=krb5p",
       [](FakeHost& host) {
         host.with_mount("/mnt/b", "ro,vers=4.2,proto=tcp,sec=krb5p", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n")
             .file("/run/mount/utab",
                   "SRC=192.0.2.10:/compass TARGET=/mnt/b ROOT=/ ATTRS=proto=rdma,addr=192.0.2.10\n");
       }},
      {"fail export.syntax", "no host and no network", writing("/etc/exports", "/srv/a 192.0.2.0/33(rw)\n")},
      {"warn boot.exports", "exportfs -u '*:/srv/a'",
       writing("/var/lib/nfs/etab", "/srv/a 192.0.2.0/24(rw,insecure)\n/srv/a *(rw,insecure)\n")},
      {"warn mount.rivals", "whichever is mounted first",
       writing("/etc/fstab", "nas:/a /mnt/a nfs rdma,nofail\nnas:/b /mnt/b nfs vers=4.2\n")},
      {"warn mount.missing", "mount /mnt/a", writing("/proc/self/mountstats", "")},
      {"warn mount.transport", "/mnt/a/ref uses TCP",
       [](FakeHost& host) {
         host.with_mount("/mnt/a/ref", "vers=3,proto=tcp", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n");
       }},
      {"fail mount.answers", "no longer knows",
       writing(
           "/nfsordma/visit.json",
           R"({"why_no_server": "", "mount_answers": [{"path": "/mnt/a", "errno": 116, "calls": 1, "replies": 1}]})")},
      {"warn mount.nconnect", "nconnect=4",
       writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,nconnect=4,nofail\n")},
      {"warn mount.size", "--max-block-size",
       writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,rsize=1048576,nofail\n")},
      {"warn mount.reconnects", "5808 times",
       [](FakeHost& host) {
         host.with_mount("/mnt/a", "vers=3,proto=rdma", replace_all(rdma_xprt, "rdma 0 0 1", "rdma 0 0 5808"));
       }},
      {"warn boot.device", "setup rxe eth1", writing("/etc/rc.local", "rdma link add rxe1 type rxe netdev eth10\n")},
      {"warn boot.listener", "gone after a restart", writing("/etc/nfs.conf", "")},
      {"warn boot.server", "systemctl enable", removing("/etc/systemd/system/multi-user.target.wants")},
      {"warn boot.exports", "in no file", writing("/etc/exports", "")},
      {"warn boot.mounts", "The boot waits", writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma\n")},
  };
  for (const auto& [finding, text, spoil] : cases) {
    FakeHost host;
    host.as_healthy();
    spoil(host);
    const auto all = complaints(host);
    EXPECT_THAT(all.empty() ? "nothing" : all.front(), AllOf(testing::StartsWith(finding), HasSubstr(text)));
  }
}

TEST(Rules, WhatOnlyLooksWrongGetsNoComplaint) {
  const std::string cards = "/sys/bus/pci/devices/0000:3b:00.";
  const std::vector<Spoil> outliers{
      [](FakeHost& client) {
        client.file("/etc/exports", "").file("/var/lib/nfs/etab", "").file("/proc/fs/nfsd/portlist", "");
      },
      [&](FakeHost& host) {
        host.directory(cards + "0/infiniband/mlx5_bond_0")
            .file(cards + "1/vendor", "0x15b3\n")
            .file(cards + "1/class", "0x020000\n");
      },
      writing("/etc/cron.d/watch", "* * * * * root grep -q rdma /proc/fs/nfsd/portlist >/dev/null\n"),
      exporting("/srv/a 192.0.2.0/24(rw,all_squash)\n")};
  for (const Spoil& change : outliers) {
    FakeHost host;
    host.as_healthy();
    change(host);
    EXPECT_THAT(complaints(host), IsEmpty());
  }
}

TEST(Rules, TheExportThatSetupMakesPassesAndIsToldTheLimitOfSecure) {
  FakeHost host;
  host.as_healthy()
      .file("/etc/exports", "/srv/a 192.0.2.0/24(rw,sync,root_squash,no_subtree_check)\n")
      .file("/var/lib/nfs/etab", "/srv/a\t192.0.2.0/24(rw,sync,secure,root_squash,secure_locks,sec=sys,rw,secure)\n");
  const auto secure = [&] {
    const auto all = findings_of(host);
    const Finding* found = first_of(all, [](const Finding& each) { return each.id == "export.secure"; });
    return found == nullptr ? "nothing" : name_of(found->status) + " " + found->summary;
  };
  EXPECT_THAT(complaints(host), IsEmpty());
  EXPECT_THAT(secure(), AllOf(testing::StartsWith("pass"), HasSubstr("`secure` has no effect over RDMA")));
  host.remove("/etc/exports");
  EXPECT_THAT(secure(), testing::StartsWith("unknown"));
}

TEST(Rules, NoFixWouldExportToEveryone) {
  for (const char* exports : {"/srv/a 192.0.2.21 (rw, no_root_squash)\n",
                              "/srv/a 192.0.2.21(rw, sync)\n/srv/b nas (rw)\n", "/srv/a nas \\\n  (rw)\n"}) {
    const Finding first = findings_of(FakeHost().file("/etc/exports", exports)).front();
    EXPECT_EQ(first.id, "export.syntax");
    EXPECT_THAT(first.commands, IsEmpty()) << exports;
  }
}

TEST(SavedTree, HoldsNoSecret) {
  FakeHost host;
  host.as_healthy();
  host.file("/etc/fstab", "//nas/x /mnt/x cifs password=hunter2 0 0 # was nfs\n")
      .file("/etc/systemd/system/mnt-x.mount", "[Mount]\nType=cifs\n")
      .file("/etc/systemd/system/mnt-x.mount.d/o.conf", "Options=user=bob,pass=hunter2\n")
      .file("/etc/auto.master", "/auto /etc/map\n")
      .file("/etc/map", "s3 -secret_key=hunter2 \\\n")
      .file("/etc/cron.d/nfs", "@reboot root echo rdma 20049 >/proc/fs/nfsd/portlist || curl -u ops:hunter2\n")
      .file("/etc/exports", "  # hunter2\n")
      .file("/etc/nfs.conf", "# hunter2\n")
      .file("/proc/cmdline", "luks.key=hunter2\n");
  const host::Tree tree = host.tree();
  diagnose(tree, {});
  EXPECT_THAT(compact_json(encode(tree.recording())), AllOf(HasSubstr("echo rdma 20049"), Not(HasSubstr("hunter2"))));
}

TEST(Rules, EachSysfsSampleGivesItsReading) {
  const auto of_sample = [](const std::string& sample) { return complaints(FakeHost().with_sysfs(sample)); };
  EXPECT_THAT(of_sample("mlx4-vpi-no-sm"), AllOf(Contains(HasSubstr("fail port.subnet-manager: mlx4_0 port 1")),
                                                 Contains(HasSubstr("port 2 speaks only RoCE v1"))));
  EXPECT_THAT(of_sample("mlx5-ib"), IsEmpty());
  EXPECT_THAT(of_sample("mlx5-roce-vlan-hole-x4"),
              ElementsAre(HasSubstr("fail pcie.link: PCIe caps rocep1s0f0 port 1 near 31 Gb/s")));
  EXPECT_THAT(of_sample("mlx5-bond-no-ip"), ElementsAre(HasSubstr("fail gid.address")));
  EXPECT_THAT(of_sample("rxe"), IsEmpty());
}

TEST(Rules, ABondMustBeOneThatRoceCanFollow) {
  FakeHost host;
  host.with_sysfs("mlx5-bond-no-ip")
      .with_interface("bond0", "bond")
      .file("/sys/class/net/bond0/bonding/mode", "802.3ad 4\n");
  for (const std::string member : {"0", "1"}) {
    host.link("/sys/class/net/bond0/lower_p" + member, "../p" + member)
        .link("/sys/class/net/p" + member + "/device", "../0000:3b:00." + member);
  }
  EXPECT_THAT(complaints(host), Not(Contains(HasSubstr("port.bond"))));
  EXPECT_THAT(complaints(host.file("/sys/class/net/bond0/bonding/mode", "balance-rr 0\n")),
              Contains(HasSubstr("warn port.bond")));
}

TEST(Rules, EachNfsConfSampleIsJudgedWithItsLine) {
  const std::map<std::string, std::string> expected{{"02", "rdma-port without rdma=y"},
                                                    {"04", "port name nfsrdma"},
                                                    {"05", "/etc/nfs.conf:4, which is in the section [svcgssd]"},
                                                    {"07", "/etc/nfs.conf:2, which has no newline"},
                                                    {"08", "turns RDMA off"},
                                                    {"09", "port name nfsrdma"},
                                                    {"10", "99-headless.conf:1, which is in no section"},
                                                    {"12", "has a key that nothing reads"},
                                                    {"13", "port name nfsrdma"},
                                                    {"14", "port name nfsrdma"}};
  for (const std::string& sample : list_directory(fixture_path("nfs.conf"))) {
    const auto all = complaints(FakeHost().copy("nfs.conf/" + sample, "/etc").file("/etc/services", ""), Role::server);
    const auto found = expected.find(sample.substr(0, 2));
    EXPECT_THAT(all.empty() ? "nothing" : all.front(), HasSubstr(found == expected.end() ? "nothing" : found->second))
        << sample;
  }
}

TEST(Rules, TheFstabSampleFailsWhereMountWould) {
  std::vector<std::string> lines;
  for (const Finding& each : findings_of(FakeHost().copy("mount/fstab", "/etc/fstab"))) {
    if (each.status < Status::unknown && is_one_of(each.id, {"mount.options", "mount.ignored-line"})) {
      lines.push_back(name_of(each.status) + " " + each.evidence.at(0).source.substr(11));
    }
  }
  EXPECT_THAT(lines, ElementsAre("fail 12", "fail 4", "fail 5", "fail 6", "fail 9", "fail 10", "warn 3"));
}

TEST(Rules, EveryMountstatsSampleIsReadAndOnlyTheCapturedOneFails) {
  for (const std::string& sample : list_directory(fixture_path("mountstats"))) {
    FakeHost host;
    host.copy("mountstats/" + sample, "/proc/self/mountstats")
        .file("/etc/fstab", "192.0.2.1:/srv/x /mnt/b nfs rdma,noauto\n");
    const auto all = findings_of(host);
    const Finding* first = first_of(all, [](const Finding& each) { return each.id == "mount.transport"; });
    ASSERT_NE(first, nullptr) << sample;
    EXPECT_EQ(first->status, sample == "v42-asked-rdma-got-tcp.txt" ? Status::fail : Status::pass) << sample;
  }
}

TEST(Rules, WhatATreeLacksIsUnknown) {
  const Diagnosis diagnosis = diagnose(FakeHost().directory("/etc").tree(), {});
  EXPECT_GT(diagnosis.findings.size(), 25U);
  for (const Finding& each : diagnosis.findings) {
    EXPECT_EQ(each.status, Status::unknown) << each.id << ": " << each.summary;
  }
  EXPECT_EQ(diagnosis.exit_status(), Exit::cannot_test);
}

TEST(Rules, AFixKeepsAFilesTextAsText) {
  FakeHost host;
  const std::string path = "/srv/a&b|$(touch\\040x)'\\1";
  host.file("/etc/exports", "# note\n" + path + "\t192.0.2.1(rw,rdma)\n");
  const std::string fix = findings_of(host).front().commands.front();
  ASSERT_TRUE(
      succeeded(run({"sh", "-c", "cd " + host.root() + " && " + replace_all(fix, " /etc/exports", " etc/exports")})));
  EXPECT_EQ(read_file(host.root() + "/etc/exports"), "# note\n" + path + "\t192.0.2.1(rw)\n");
  EXPECT_THAT(list_directory(host.root()), ElementsAre("etc"));
}

TEST(Rules, AContainerIsToldWhatItLacks) {
  const auto in_container = [](const std::string& memlock, const std::string& closed, bool is_capable) {
    FakeHost host;
    host.as_healthy();
    host.file("/run/.containerenv", "")
        .file("/nfsordma/user-space.json",
              fmt::format(R"({{"has_providers": true, "memlock_bytes": {}, "access": {{"closed_device": "{}",
                              "may_mount": {}, "may_bind_reserved_ports": true}}}})",
                          memlock, closed, is_capable));
    return complaints(host);
  };
  EXPECT_THAT(in_container("null", "", true), IsEmpty());
  EXPECT_THAT(in_container("null", "absent", true), ElementsAre(HasSubstr("--device /dev/infiniband")));
  EXPECT_THAT(in_container("65536", "", true), ElementsAre(HasSubstr("--cap-add IPC_LOCK")));
  EXPECT_THAT(in_container("null", "", false), ElementsAre(HasSubstr("--cap-add SYS_ADMIN")));
}

TEST(Rules, AContainerLeavesItsDevicesAndVolumesToItsHost) {
  FakeHost host;
  host.as_healthy();
  host.file("/run/.containerenv", "")
      .remove("/etc/rc.local")
      .with_mount("/data", "vers=4.2,proto=tcp,port=20049", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n");
  EXPECT_THAT(complaints(host), Contains(AllOf(HasSubstr("/data uses TCP"), HasSubstr("`nfsordma verify` there"))));
  EXPECT_THAT(complaints(host), Not(Contains(testing::AnyOf(HasSubstr("umount"), HasSubstr("boot.device")))));
}

TEST(Rules, EachIsInTheManual) {
  const std::string page = read_file(source_path("docs/rules.md"));
  for (const Rule& rule : all_rules()) {
    EXPECT_THAT(page, HasSubstr(fmt::format("| `{}` |", rule.id)));
  }
}

TEST(SavedTree, GivesTheFindingsOfTheHostThatItCameFrom) {
  const TemporaryDirectory out;
  const Ran live = run_nfsordma({"doctor", "--save", out / "tree", "--json"});
  EXPECT_EQ(run_nfsordma({"doctor", "--root", out / "tree", "--json"}).json(), live.json());
  EXPECT_TRUE(refused(run_nfsordma({"doctor", "--save", out / "tree"}), 2, "not a new or empty directory"));
  EXPECT_TRUE(refused(run_nfsordma({"doctor", "--root", out / "none"}), 2, "no directory"));
}

TEST(SavedTree, KeepsAnEnabledMountUnit) {
  FakeHost host;
  host.as_healthy();
  host.file("/etc/systemd/system/mnt-b.mount", "[Mount]\nWhat=nas:/b\nWhere=/mnt/b\nOptions=proto=rdma,port=2049\n")
      .link("/etc/systemd/system/remote-fs.target.wants/mnt-b.mount", "../mnt-b.mount");
  const TemporaryDirectory out;
  const host::Tree tree = host.tree();
  diagnose(tree, {});
  host::save_tree(tree.recording(), out / "tree");
  EXPECT_THAT(encode(diagnose(host::Tree::in_directory(out / "tree"), {}).findings).dump(), HasSubstr("mnt-b.mount:4"));
}

}  // namespace
}  // namespace nfsordma::doctor
