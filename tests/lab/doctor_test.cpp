#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

using Doctor = ReadyLab;
using Verify = ReadyLab;

Json finding_in(const Ran& ran, const std::string& id) {
  const Json json = ran.json();
  for (const Json& finding : json["findings"]) {
    if (finding["id"] == id) {
      return finding;
    }
  }
  throw std::runtime_error("no finding " + id + " in " + testing::PrintToString(ran));
}

std::string summary_in(const Ran& ran, const std::string& id) { return finding_in(ran, id)["summary"]; }

TEST_F(Doctor, SlowASavedTreeGivesTheSameFindingsElsewhereAndHoldsNoSecret) {
  mount_on_client("proto=rdma");
  change_client("echo '//nas/share /mnt/smb cifs username=me,password=hunter2 0 0' >>/etc/fstab",
                "sed -i /cifs/d /etc/fstab");
  const std::string unchanged = "lsmod | cut -d ' ' -f 1 | sort; find /etc /var/lib/nfs /mnt -xdev -newer /etc/fstab";
  const std::string before = client(unchanged);
  const Ran live = on_client("nfsordma doctor " + the_export + " --ssh server --save /root/work/case --json");
  EXPECT_TRUE(succeeded(live));
  EXPECT_EQ(client(unchanged), before);
  EXPECT_EQ(finding_in(live, "export.secure")["host"], "server");
  EXPECT_EQ(finding_in(live, "export.secure")["status"], "pass");
  EXPECT_EQ(client("grep -rlE 'hunter2|PRIVATE KEY' /root/work/case; true"), "");

  const TemporaryDirectory here;
  ASSERT_TRUE(succeeded(run({"sh", "-c", R"("$0" ssh client tar -C /root/work -c case | tar -C "$1" -x)",
                             source_path("scripts/lab"), here.path()})));
  EXPECT_EQ(run_nfsordma({"doctor", "--root", here / "case", "--json"}).json(), live.json());
}

TEST_F(Doctor, SlowTheProbeNeedsNoRootAndTellsRefusalFromSilence) {
  const std::string probe =
      "setpriv --reuid 1000 --regid 1000 --clear-groups nfsordma doctor " + the_export + " --json";
  const Ran healthy = on_client(probe);
  EXPECT_TRUE(succeeded(healthy));
  EXPECT_THAT(summary_in(healthy, "listener.answers"), HasSubstr("over RDMA, with NFS 3, 4.0, 4.1, 4.2"));
  EXPECT_EQ(finding_in(healthy, "mtu.path")["status"], "pass");
  EXPECT_EQ(on_client(probe + " --port 20050").json()["findings"][0]["id"], "listener.answers");

  const Ran no_memory = on_client("ulimit -l 0; " + probe);
  EXPECT_EQ(no_memory.status, 3);
  EXPECT_EQ(no_memory.json()["findings"][0]["id"], "device.user-space");

  change_server("nft 'table inet wall { chain in { type filter hook input priority 0; udp dport 4791 drop; }; }'",
                "nft delete table inet wall");
  EXPECT_EQ(on_client(probe).json()["findings"][0]["id"], "firewall.dropped");
}

// RDMA gets no answer until the client has tried TCP, which it does only after waiting in vain.
TEST_F(Doctor, SlowAStallThatPassesIsNotTakenForAFirewall) {
  change_server(R"(nft 'table inet stall { set tried { type ipv4_addr; flags dynamic; }; chain in {
    type filter hook input priority 0; tcp dport 2049 tcp flags syn add @tried { ip saddr };
    udp dport 4791 ip saddr != @tried drop; }; }')",
                "nft delete table inet stall");
  EXPECT_TRUE(succeeded(on_client("nfsordma io " + the_export + " --proto rdma --size 1m --time 100ms")));
}

TEST_F(Doctor, SlowADeadServerAndAHungMountHoldUpNeitherCommand) {
  mount_on_client("proto=rdma,hard");
  spoil();
  lab_script("net ip link set server-eth1 down");
  client("stat -f /mnt/host >&- 2>&- &");
  for (const auto& [command, id] : std::vector<std::pair<std::string, std::string>>{
           {"verify", "mount.answers"},
           {"verify /mnt/host --data", "mount.answers"},
           {"doctor", "mount.answers"},
           {"doctor " + the_export + " --ssh 192.0.2.1", "route.reachable"}}) {
    const Ran ran = on_client("timeout -s KILL 60 nfsordma " + command + " --json");
    EXPECT_EQ(ran.status, 1) << command;
    EXPECT_EQ(ran.json()["findings"][0]["id"], id) << command;
  }
}

TEST_F(Verify, TellsWhatEachMountUsesAndTouchesNoOther) {
  EXPECT_EQ(on_client("nfsordma verify").status, 3);
  mount_on_client("vers=4.2,proto=tcp");
  change_client("mkdir /mnt/asked /mnt/three; echo '" + the_export +
                    " /mnt/asked nfs vers=4.2,rdma,noauto 0 0' >>/etc/fstab; mount /mnt/asked 2>&-; "
                    "mount -o vers=3,nolock,proto=rdma,nconnect=3 " +
                    the_export + " /mnt/three",
                "umount /mnt/asked /mnt/three; rmdir /mnt/asked /mnt/three; sed -i /asked/d /etc/fstab");
  change_client("systemd-mount -q -A -t nfs -o vers=3,nolock " + the_export + " /mnt/auto",
                "systemd-umount -q /mnt/auto; rmdir /mnt/auto");

  const std::string written = "stat -c %y /srv/export";
  const std::string before = server(written);
  const Ran all = on_client("nfsordma verify --json");
  EXPECT_EQ(all.status, 1);
  EXPECT_EQ(server(written), before);
  EXPECT_THAT(summary_in(all, "mount.transport"),
              AllOf(HasSubstr("/mnt/asked uses TCP"), HasSubstr("connection of /mnt/host")));
  std::vector<std::string> mounts;
  const Json json = all.json();
  for (const Json& mount : json["mounts"]) {
    mounts.push_back(compact_json(Json::array(
        {mount["path"], mount["transport"], mount["connections"], mount["shared_with"], mount["asked_in"]})));
  }
  EXPECT_THAT(mounts, ElementsAre(R"(["/mnt/host","tcp",1,["/mnt/asked"],"/run/mount/utab:1"])",
                                  R"(["/mnt/asked","tcp",1,["/mnt/host"],"/etc/fstab:2"])",
                                  R"(["/mnt/three","rdma",3,[],"/run/mount/utab:3"])"));
  EXPECT_EQ(client("findmnt -no FSTYPE /mnt/auto"), "autofs");
  EXPECT_EQ(on_client("nfsordma verify /mnt/three --expect rdma").status, 0);
  EXPECT_EQ(on_client("nfsordma verify /mnt/auto --expect tcp").status, 0);
  EXPECT_EQ(on_client("nfsordma verify /mnt/host --expect rdma").status, 1);

  const WireCounter wire;
  EXPECT_THAT(client("nfsordma verify /mnt/three --data"),
              HasSubstr("written over TCP and read through /mnt/three came back whole"));
  const auto bytes = WireCounter::take();
  EXPECT_GT(bytes.roce, 6'000'000U);
  EXPECT_GT(bytes.tcp, 3'000'000U);
}

TEST_F(Verify, SlowFindsWhereDataIsDamaged) {
  mount_on_client("proto=rdma");
  // Until the client has finished, one byte of whatever it writes keeps changing to a value that it cannot have.
  change_server(R"sh(rm -f /tmp/stop; (for try in $(seq 5000); do [ -e /tmp/stop ] && break
      for file in /srv/export/nfsordma*/*; do
        [ -s "$file" ] && printf XXXXXXXX | dd of="$file" bs=8 seek=125 conv=notrunc,nocreat; done; sleep 0.02; done) >&- 2>&- &)sh",
                "touch /tmp/stop; sleep 1");
  const Ran ran = on_client("nfsordma verify /mnt/host --data --json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(summary_in(ran, "mount.data"), HasSubstr("damaged at offset 1000"));
}

TEST_F(Verify, SlowCountsConnectionsThatTheKernelDidNotMake) {
  mount_on_client("vers=4.2,proto=rdma,nconnect=2");
  const bool honours_it = client("grep -c xprt: /proc/self/mountstats") == "2";
  const Ran ran = on_client("nfsordma verify --json");
  EXPECT_EQ(ran.json()["mounts"][0]["connections"], honours_it ? 2 : 1);
  if (!honours_it) {
    client("set -e\n" + finding_in(ran, "mount.nconnect")["fix"].get<std::string>());
    EXPECT_EQ(client("grep -c xprt: /proc/self/mountstats"), "2");
  }
}

}  // namespace
}  // namespace nfsordma::lab
