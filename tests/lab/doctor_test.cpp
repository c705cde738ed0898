#include "base/text.h"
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
  const std::string fix = finding_in(on_client("nfsordma doctor --json"), "boot.shutdown")["fix"];
  EXPECT_TRUE(succeeded(on_client("timeout 20 sh -ec " + shell_word(fix) + " && ! grep /mnt/host /proc/mounts")));
}

TEST_F(Doctor, SlowShowsWhatAnAdminAsksFirst) {
  mount_on_client("vers=4.2,proto=rdma,rsize=65536,wsize=32768");
  change_client("printf '[nfsrahead]\\nnfs=4096\\n' >/etc/nfs.conf.d/ahead.conf", "rm /etc/nfs.conf.d/ahead.conf");
  const std::string doctor = "nfsordma doctor " + the_export + " --ssh server --json";
  const Ran ran = on_client(doctor);
  EXPECT_EQ(ran.json()["nfsd"]["threads"].dump(), server("cat /proc/fs/nfsd/threads"));
  EXPECT_EQ(ran.json()["nfsd"]["rdma_credits"].dump(), server("cat /proc/sys/sunrpc/svc_rdma/max_requests"));
  EXPECT_EQ(compact_json(ran.json()["mounts"]),
            R"([{"path":"/mnt/host","transport":"rdma","nfs_version":"4.2","connections":1,"rsize_bytes":65536,)"
            R"("wsize_bytes":32768,"read_ahead_bytes":131072,"reconnects":0}])");
  client(finding_in(ran, "mount.read-ahead")["fix"]);
  EXPECT_THAT(client(doctor),
              AllOf(HasSubstr("4194304"), Not(HasSubstr("mount.read-ahead")), Not(HasSubstr("boot.shutdown"))));
}

TEST_F(Doctor, SlowNamesTheExportsThatShowAnEmptyDirectory) {
  mount_on_client("vers=4.2,proto=rdma");
  change_server("mkdir /srv/export/below && mount --bind /etc /srv/export/below",
                "exportfs -f; umount /srv/export/below; rmdir /srv/export/below");
  EXPECT_EQ(client("ls /mnt/host/below"), "");
  EXPECT_THAT(summary_in(on_server("nfsordma doctor --json"), "export.below"), HasSubstr("/srv/export/below"));
  change_server("echo '/dev/md0 /srv xfs nofail 0 0' >>/etc/fstab", "sed -i /md0/d /etc/fstab");
  change_server("mkdir /srv/disk && exportfs 192.0.2.2:/srv/disk", "exportfs -u 192.0.2.2:/srv/disk; rmdir /srv/disk");
  EXPECT_EQ(finding_in(on_server("nfsordma doctor --json"), "export.mounted")["status"], "fail");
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

TEST_F(Doctor, SlowAServerTooBusyForSshIsNoPass) {
  const std::string doctor = "nfsordma doctor " + the_export;
  EXPECT_THAT(client(doctor + " | xargs -d '\\n'"), HasSubstr("The server's checks were not made"));
  change_client(
      "printf 'Host busy\\n  ProxyCommand sh -c \"sleep 5; exec ssh -W 127.0.0.1:22 server\"\\n"
      "  StrictHostKeyChecking no\\n  UserKnownHostsFile /dev/null\\n' >/etc/ssh/ssh_config.d/0-busy.conf",
      "rm /etc/ssh/ssh_config.d/0-busy.conf");
  const Ran hurried = on_client(doctor + " --ssh busy");
  EXPECT_EQ(hurried.status, 3) << hurried;
  EXPECT_THAT(hurried.out, AllOf(HasSubstr("could be made: server.ssh"), HasSubstr("--timeout")));
  EXPECT_EQ(on_client(doctor + " --ssh busy --ignore server.ssh").status, 0);
  const Ran patient = on_client(doctor + " --ssh busy --timeout 30s --json");
  EXPECT_TRUE(succeeded(patient));
  EXPECT_EQ(patient.json()["server_checked"], true);
}

TEST_F(Verify, SlowATrunkedMountFailsIfOnePathIsDead) {
  spoil();
  server(
      "nfsordma setup rxe eth0 --temporary; nfsordma setup server /srv/export --clients 198.51.100.0/24 --temporary");
  client(
      "set -e; nfsordma setup rxe eth0 --temporary; mkdir /mnt/b; options=proto=rdma,vers=4.1,max_connect=2; "
      "mount -o $options " +
      the_export + " /mnt/host; mount -o $options 198.51.100.1:/srv/export /mnt/b");
  const Json io = on_client("nfsordma io /mnt/host --size 4m --bs 64k --time 1s --json").json()["results"][0];
  EXPECT_GE(io["client_usage"]["port_bytes"], io["bytes"]);
  const Ran healthy = on_client("nfsordma verify /mnt/host --expect rdma --json");
  EXPECT_TRUE(succeeded(healthy));
  const Json second = healthy.json()["mounts"][0]["connection_details"][1];
  EXPECT_EQ(second["address"], "198.51.100.1");
  EXPECT_EQ(second["transport"], "rdma");
  EXPECT_GT(second["bytes"], io["bytes"].get<std::uint64_t>() / 8);

  server(
      "nft 'table inet wall { chain in { type filter hook input priority 0; iifname eth0 udp dport 4791 drop; }; }'");
  // In the last two, the kernel steers calls away from the path on which a program already waits.
  for (const std::string command :
       {"nfsordma verify /mnt/host --expect rdma", "nfsordma verify /mnt/b", "nfsordma verify", "nfsordma doctor",
        "for try in 1 2 3 4; do stat -f /mnt/host >&- 2>&- & done; sleep 1; nfsordma verify", "nfsordma doctor"}) {
    const Ran ran = on_client(command + " --json");
    EXPECT_EQ(ran.status, 1) << command;
    EXPECT_THAT(summary_in(ran, "mount.answers"), HasSubstr("198.51.100.1 does not answer, 1 path of 2")) << command;
    EXPECT_THAT(ran.out, Not(HasSubstr("the kernel sent none"))) << command;
  }
}

TEST_F(Verify, SlowShowsTheBytesOfEachTcpConnection) {
  mount_on_client("proto=tcp,nconnect=2");
  client("mkdir /mnt/host/a && dd if=/dev/zero of=/mnt/host/a/file bs=64k count=64 conv=fsync && rm -r /mnt/host/a");
  const Json connections = on_client("nfsordma verify --json").json()["mounts"][0]["connection_details"];
  ASSERT_EQ(connections.size(), 2U);
  EXPECT_NEAR(connections[0]["bytes"].get<double>() + connections[1]["bytes"].get<double>(), 4_MiB, 200_KiB);
}

TEST_F(Verify, SlowAWithdrawnExportFailsAndAClosedDirectoryDoesNot) {
  spoil();
  client("set -e; mkdir -p /mnt/3 /root/4; mount -o proto=rdma " + the_export + " /root/4; mount -o vers=3,nolock " +
         the_export + " /mnt/3");
  const std::string as_user = "setpriv --reuid 1000 --regid 1000 --clear-groups nfsordma verify ";
  EXPECT_EQ(on_client(as_user).status, 3);
  server("exportfs -ua");
  for (const std::string& command : {as_user + "/mnt/3", std::string("nfsordma verify /root/4")}) {
    const Ran ran = on_client(command + " --json");
    EXPECT_EQ(ran.status, 1) << ran;
    EXPECT_THAT(summary_in(ran, "mount.answers"), HasSubstr("no longer exported to this client"));
  }
}

TEST_F(Verify, SlowTheFixForACapturedMountTakesAFreeVersion) {
  spoil();
  client("set -e; for each in 4.1,proto=rdma 4.2,proto=rdma 4.2,proto=tcp; do mkdir /mnt/$each; mount -o vers=$each " +
         the_export + " /mnt/$each; done");
  const std::string verify = "nfsordma verify /mnt/4.2,proto=tcp --expect tcp --json";
  client("set -e\n" + finding_in(on_client(verify), "mount.transport")["fix"].get<std::string>());
  EXPECT_TRUE(succeeded(on_client(verify)));
}

TEST_F(Verify, SlowWaitsForAUnitThatIsStillStarting) {
  spoil();
  client(
      "set -e; printf '[Service]\\nType=oneshot\\nExecStart=sh -c \"until test -e /tmp/go; do sleep 0.2; done\"\\n' "
      ">/etc/systemd/system/late.service; printf '%s\\n' '" +
      the_export +
      " /mnt/late nfs rdma,nofail,x-systemd.requires=late.service' '/mnt/late /mnt/host none bind' "
      ">>/etc/fstab; systemctl daemon-reload; systemctl start --no-block mnt-late.mount");
  for (const char* path : {"", "/mnt/late"}) {
    const Ran early = on_client(std::string("nfsordma verify --json ") + path);
    EXPECT_EQ(early.status, 3) << early;
    EXPECT_THAT(summary_in(early, "mount.missing"), HasSubstr("still starting"));
  }
  EXPECT_EQ(on_client("nfsordma verify /mnt/late --wait 1s").status, 1);
  EXPECT_TRUE(succeeded(on_client("(sleep 3; touch /tmp/go) & nfsordma verify /mnt/late --expect rdma --wait 1m")));
  EXPECT_THAT(client("mount /mnt/host; nfsordma doctor"), Not(HasSubstr("Nothing mounts")));
}

TEST_F(Verify, SlowAFullExportGetsAdviceThatVerifyCanFollow) {
  mount_on_client("proto=rdma");
  change_server("fallocate -l 511m /srv/export/ballast", "rm /srv/export/ballast");
  const Ran ran = on_client("nfsordma verify /mnt/host --data --json");
  EXPECT_EQ(ran.status, 3);
  EXPECT_THAT(finding_in(ran, "mount.data")["fix"].dump(), AllOf(HasSubstr("Free some"), Not(HasSubstr("--size"))));
}

TEST_F(Verify, SlowFindsWhereDataIsDamaged) {
  mount_on_client("proto=rdma");
  // Until the client has finished, eight bytes of whatever it writes are overwritten. Some may be an X already.
  change_server(R"sh(rm -f /tmp/stop; (for try in $(seq 5000); do [ -e /tmp/stop ] && break
      for file in /srv/export/nfsordma*/*; do
        [ -s "$file" ] && printf XXXXXXXX | dd of="$file" bs=8 seek=125 conv=notrunc,nocreat; done; sleep 0.02; done) >&- 2>&- &)sh",
                "touch /tmp/stop; sleep 1");
  const Ran ran = on_client("nfsordma verify /mnt/host --data --json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(summary_in(ran, "mount.data"), testing::ContainsRegex("damaged at offset 100[0-7]:"));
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
