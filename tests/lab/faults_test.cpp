#include <fmt/format.h>

#include "lab/lab.h"

// Each fault is made for real, seen to break something, named first by doctor, and cured by the fix that it prints.
namespace nfsordma::lab {
namespace {

const std::string add_device = "rdma link add rxe0 type rxe netdev eth1";
const std::string probe_alone = "nfsordma doctor " + the_export;
const std::string probe_both = probe_alone + " --ssh server";

// With NFSv3, which has no grace period and shares no connection with NFSv4.
std::string moves_data(const std::string& source = the_export) {
  return "d=$(mktemp -d); timeout -s KILL 12 sh -c 'mount -o "
         "proto=rdma,port=20049,vers=3,nolock,retry=0,soft,timeo=50,retrans=1 " +
         source +
         " $0 && dd if=/dev/zero of=$0/f bs=64k count=2 oflag=direct && dd if=$0/f of=/dev/null bs=64k iflag=direct' "
         "$d; "
         "status=$?; umount -il $d; exit $status";
}

const std::string fstab_mounts_rdma =
    "umount -q /mnt/data; timeout -s KILL 20 mount -o retry=0 /mnt/data && findmnt -no OPTIONS /mnt/data | grep "
    ",proto=rdma";

struct Fault {
  std::string name;
  std::string id;
  std::string named;  // In the summary.
  std::string on_server;
  std::string on_client;
  std::string on_network;
  std::string doctor = probe_both;
  std::string works = moves_data();
  std::string works_afterwards = works;
};

std::ostream& operator<<(std::ostream& stream, const Fault& fault) { return stream << fault.name; }

Fault in_nfs_conf(const std::string& name, const std::string& id, const std::string& named, const std::string& text) {
  return {name, id, named, "printf '" + text + "' >>/etc/nfs.conf; systemctl restart nfs-server"};
}

Fault in_exports(const std::string& name, const std::string& id, const std::string& named, const std::string& text) {
  return {name, id, named, "printf '" + text + "' >/etc/exports; exportfs -ua; exportfs -r; true"};
}

Fault in_fstab(const std::string& name, const std::string& id, const std::string& named, const std::string& options) {
  return {.name = name,
          .id = id,
          .named = named,
          .on_client = fmt::format("echo '{} /mnt/data nfs {} 0 0' >>/etc/fstab", the_export, options),
          .doctor = "nfsordma doctor",
          .works = fstab_mounts_rdma};
}

// A new device makes systemd load the module, some time later.
const std::string block_rpcrdma =
    "echo 'install rpcrdma /bin/false' >/etc/modprobe.d/block.conf; udevadm settle; "
    "systemctl start rdma-load-modules@rdma.service; timeout 60 sh -c 'while [ -e /sys/module/rpcrdma ]; do rmmod "
    "rpcrdma || sleep 0.2; done'";
const std::string drop_roce =
    "nft 'table inet filter { chain input { type filter hook input priority 0; udp dport 4791 drop; }; }'";

std::vector<Fault> all_faults() {
  return {
      {.name = "CapturedByTcp",
       .id = "mount.transport",
       .named = "It joined the connection of /mnt/other",
       .on_client = "mkdir /mnt/other; mount -o vers=4.2 " + the_export + " /mnt/other; mount -o vers=4.2,proto=rdma " +
                    the_export + " /mnt/data",
       .doctor = "nfsordma doctor",
       .works = "findmnt -no OPTIONS /mnt/data | grep ,proto=rdma"},
      in_nfs_conf("BareRdmaKey", "listener.config", "unable to interpret port name nfsrdma", "[nfsd]\\nrdma=y\\n"),
      {"SlowModuleBlocked", "module.rpcrdma", "an incorrect mount option", "", block_rpcrdma},
      {"ServerFirewall", "firewall.rules", "drops UDP port 4791", drop_roce},
      {"SlowNarrowHop", "mtu.path", "Large packets are lost", "", "", "ip link set server-eth1 mtu 1500", probe_alone},

      {"SlowNoDevice", "device.present", "Protocol error", "", "rdma link delete rxe0", "", probe_alone},
      {"SlowNoDeviceOnServer", "device.present", "no RDMA device", "rdma link delete rxe0"},
      {.name = "SlowWrongRoute",
       .id = "route.device",
       .named = "Protocol error",
       .on_server = "exportfs -o rw 198.51.100.2:/srv/export",
       .doctor = "nfsordma doctor server:/srv/export --ssh server",
       .works = moves_data("server:/srv/export"),
       .works_afterwards = moves_data()},
      {"SlowModuleBlockedOnServer", "module.rpcrdma", "gets no RDMA listener",
       R"(printf '[nfsd]\nrdma=y\nrdma-port=20049\n' >>/etc/nfs.conf; systemctl stop nfs-server; )" + block_rpcrdma +
           "; systemctl start nfs-server"},
      {"SlowNoListener", "listener.answers", "No NFS server listens on RDMA", "systemctl restart nfs-server", "", "",
       probe_alone},
      {"SlowServerStopped", "listener.rdma", "not running", "systemctl stop nfs-server"},
      {"SlowClientFirewall", "firewall.rules", "drops UDP port 4791", "",
       "nft 'table inet filter { chain input { type filter hook input priority 0; policy drop; ct state established "
       "accept; "
       "iifname { lo, eth0 } accept; }; }'",
       "", probe_alone},
      {"SlowEndsDifferInMtu", "mtu.ends", "MTU 9000 and the server 1500", "ip link set eth1 mtu 1500", "",
       "ip link set server-eth1 mtu 1500"},
      {"SlowLinkDown", "port.state", "is down", "", "ip link set eth1 down"},
      {"SlowDeviceOnABridgePort", "port.bridge", "the packets arrive on its bridge vmbr0", "",
       "systemctl stop systemd-networkd.socket systemd-networkd; ip link add vmbr0 up type bridge; ip address flush "
       "eth1; "
       "ip link set eth1 master vmbr0; ip address add 192.0.2.2/24 dev vmbr0"},
      {.name = "SlowRandomLinkLocalAddress",
       .id = "gid.default",
       .named = "Failed to modify QP to RTR",
       .on_client = "systemctl stop systemd-networkd.socket systemd-networkd; rdma link delete rxe0; ip link set eth1 "
                    "down; ip link set eth1 addrgenmode random; ip link set eth1 up; " +
                    add_device,
       .doctor = "nfsordma doctor",
       .works = "ssh -n server timeout 10 ibv_rc_pingpong -g 0 -n 3 & sleep 4; timeout 6 ibv_rc_pingpong -g 0 -n 3 "
                "server; s=$?; wait; exit $s"},
      in_nfs_conf("SlowPortWithoutRdmaKey", "listener.config", "rdma-port without rdma=y",
                  "[nfsd]\\nrdma-port=20049\\n"),
      in_nfs_conf("SlowWrongSection", "listener.ignored-line", "in the section [svcgssd]",
                  "rdma=y\\nrdma-port=20049\\n"),
      in_nfs_conf("SlowNoFinalNewline", "listener.ignored-line", "no newline at its end",
                  "[nfsd]\\nrdma-port=20049\\nrdma=y"),
      {"SlowOnlyReloaded", "listener.rdma", "not on a reload",
       "systemctl restart nfs-server; printf '[nfsd]\\nrdma=y\\nrdma-port=20049\\n' >>/etc/nfs.conf; systemctl reload "
       "nfs-server"},
      in_exports("SlowExportForTheLanOnly", "export.access", "does not export /srv/export to 192.0.2.2",
                 "/srv/export 198.51.100.0/24(rw)\\n"),
      in_exports("SlowRdmaAsAnExportOption", "export.syntax", "unknown keyword",
                 "/srv/export 192.0.2.0/24(rw,rdma)\\n"),
      in_exports("SlowSpaceInExportOptions", "export.syntax", "bad option list",
                 "/srv/export 192.0.2.0/24(rw, sync)\\n"),
      in_exports("SlowSpaceBeforeTheBracket", "export.syntax", "everyone gets (rw)",
                 "/srv/export 192.0.2.0/24 (rw)\\n"),
      in_fstab("SlowLaterOptionWins", "mount.options", "the later option `tcp` wins", "proto=rdma,tcp"),
      in_fstab("SlowPortWithoutProto", "mount.options", "no proto=rdma", "port=20049"),
      in_fstab("SlowRdmaOnTcpsPort", "mount.options", "TCP's port", "proto=rdma,port=2049"),
      in_fstab("SlowMountProtocolOverRdma", "mount.options", "mountproto=rdma",
               "vers=3,nolock,proto=rdma,mountproto=rdma"),
      in_fstab("SlowSpaceInMountOptions", "mount.ignored-line", "space after a comma", "proto=rdma, port=20049"),
  };
}

void serve_over_rdma(const std::string& then_on_server = "") {
  on_both(
      "mkdir -m 777 /srv/export; echo '/srv/export 192.0.2.0/24(rw,no_subtree_check)' >/etc/exports; exportfs -a; " +
          add_device + "; echo rdma 20049 >/proc/fs/nfsd/portlist; " + then_on_server,
      "mkdir /mnt/data; " + add_device);
}

class Faults : public StockLab, public testing::WithParamInterface<Fault> {};

TEST_P(Faults, IsNamedFirstAndCuredByItsFix) {
  const Fault& fault = GetParam();
  serve_over_rdma(fault.on_server);
  client(fault.on_client.empty() ? "true" : fault.on_client);
  if (!fault.on_network.empty()) {
    lab_script("net " + fault.on_network);
  }
  ASSERT_NE(on_client(fault.works).status, 0) << "the fault breaks nothing";

  const Ran diagnosis = on_client(fault.doctor + " --json");
  const Json first = diagnosis.json()["findings"][0];
  ASSERT_EQ(first["id"], fault.id) << pretty_json(first);
  EXPECT_THAT(first["summary"].get<std::string>(), HasSubstr(fault.named));
  EXPECT_THAT(first["evidence"], Not(IsEmpty()));
  EXPECT_EQ(diagnosis.status, first["status"] == "fail" ? 1 : 0);

  (first["host"] == "server" ? server : client)("set -e\n" + first["fix"].get<std::string>());
  EXPECT_TRUE(succeeded(on_client(fault.works_afterwards))) << pretty_json(first);
}

// Only some kernels fail the GSI queue pair, so the test asks `rdma` what to expect.
TEST_F(Faults, SlowSoftRoceWhoseInterfaceHasBeenDown) {
  serve_over_rdma();
  const std::string flap =
      "ip link set eth1 down; ip link set eth1 up; timeout 20 sh -c 'until ping -c 1 -W 1 192.0.2.1 && ping -c 1 -W 1 "
      "192.0.2.2; do sleep 0.2; done' >/dev/null; rdma resource show qp";
  const auto first_finding = [] { return on_client(probe_both + " --json").json()["findings"][0]; };
  if (!mentions(client(flap), {"state ERR"})) {
    EXPECT_THAT(client(probe_both + " --json"), HasSubstr("which carries connection requests, has not failed"));
    EXPECT_TRUE(succeeded(on_client(moves_data())));
    return;
  }
  // These must refuse before the kernel tries to connect, or only a reboot would help.
  for (const std::string& command : {"compare " + the_export, "setup client " + the_export + " /mnt/data"}) {
    EXPECT_THAT(on_client("nfsordma " + command).err, HasSubstr("rxe0 can neither open nor accept")) << command;
  }
  server(flap);
  for (const std::string host : {"local", "server"}) {
    const Json first = first_finding();
    ASSERT_EQ(first["id"], "port.gsi") << pretty_json(first);
    ASSERT_EQ(first["host"], host);
    (host == "server" ? server : client)("timeout 30 sh -ec " + shell_word(first["fix"].get<std::string>()));
  }
  EXPECT_TRUE(succeeded(on_client(moves_data())));

  client(flap);
  EXPECT_NE(on_client(moves_data()).status, 0);
  EXPECT_THAT(first_finding()["fix"].get<std::string>(), AllOf(HasSubstr("Reboot"), Not(HasSubstr("rdma link"))));
}

INSTANTIATE_TEST_SUITE_P(Lab, Faults, testing::ValuesIn(all_faults()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace nfsordma::lab
