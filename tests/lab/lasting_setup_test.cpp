#include <set>

#include <fmt/format.h>

#include "base/text.h"
#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

using LastingSetup = StockLab;

// Every name, type, mode, owner, link target and byte.
const std::string etc_state =
    "find /etc -printf '%p %y %m %u %l\\n' | sort | md5sum; find /etc -type f | sort | xargs -d '\\n' cat | md5sum";
const std::string running_state =
    "rdma link; sort -u /proc/fs/nfsd/portlist; cat /var/lib/nfs/etab; findmnt -t nfs,nfs4; ls /mnt";
const std::string whole_state =
    etc_state + "; " + running_state + "; find /run/nfsordma /var/lib/nfsordma -name '*.json' 2>&-; true";

const std::string set_up_device = "nfsordma setup rxe eth1";
const std::string set_up_server = "nfsordma setup server /srv/export --clients 192.0.2.0/24";
const std::string set_up_client = "nfsordma setup client " + the_export + " /mnt/data";
const std::string make_export = "mkdir -m 777 /srv/export";

std::string until_true(const std::string& condition, unsigned seconds) {
  return fmt::format("for try in $(seq {}); do {} && exit; sleep 1; done; false", seconds, condition);
}

void expect_nothing_to_do(const Ran& ran) {
  EXPECT_TRUE(succeeded(ran));
  EXPECT_EQ(ran.json()["changes"], Json::array());
}

TEST_F(LastingSetup, SlowDisturbsNoClientAndIsUndoneToTheByte) {
  // A cluster manager's export, which is in no file.
  server(make_export + " /srv/busy; exportfs -o rw 192.0.2.2:/srv/busy");
  const std::string stock = server(whole_state) + client(whole_state);
  client(R"(mkdir /tmp/busy && mount -o vers=3,proto=tcp,soft,timeo=100,retrans=1,nolock 192.0.2.1:/srv/busy /tmp/busy
    (for n in $(seq 600); do [ -e /tmp/stop ] && break; echo $n | dd of=/tmp/busy/log oflag=append,sync conv=notrunc status=none || echo failed
       sleep 0.3; done; touch /tmp/stopped) >/tmp/errors 2>&1 </dev/null &)");

  const std::string tcp_connects = R"(awk '$1 == "xprt:" && $2 == "tcp" { print $5 }' /proc/self/mountstats)";
  const std::string connects_before = client(tcp_connects);
  on_both(set_up_device, set_up_device);
  EXPECT_THAT(server(set_up_server + " | tr '\\n' ' '"),
              HasSubstr("That concerns /srv/busy (to 192.0.2.2), /srv/export (to 192.0.2.0/24)."));
  client(set_up_client);
  client("touch /tmp/stop; " + until_true("test -e /tmp/stopped", 30));
  EXPECT_EQ(client("cat /tmp/errors"), "");
  EXPECT_EQ(client(tcp_connects + "; umount /tmp/busy"), connects_before);
  EXPECT_EQ(server("awk '$1 != NR { gap = 1 } END { print (NR > 5 && !gap) }' /srv/busy/log"), "1");

  expect_nothing_to_do(on_server(set_up_device + " --json"));
  expect_nothing_to_do(on_server(set_up_server + " --json"));
  expect_nothing_to_do(on_client(set_up_client + " --json"));
  on_both("nfsordma setup status && nfsordma doctor", "nfsordma setup status && nfsordma doctor " + the_export);

  client("cd /mnt/data; sleep 300 >&- 2>&- & echo $! >/tmp/user");
  EXPECT_TRUE(
      refused(on_client("nfsordma setup undo"), 1, "/mnt/data is busy, so nothing was undone: it is in use by sleep"));
  client("kill $(cat /tmp/user)");
  EXPECT_TRUE(refused(on_client("nfsordma setup undo 1"), 1, "the mount at /mnt/data runs over it"));
  client("nfsordma setup status && nfsordma setup undo");
  EXPECT_THAT(server("nfsordma setup undo"), HasSubstr("The listener on RDMA port 20049 stays"));
  EXPECT_EQ(server("sort -u /proc/fs/nfsd/portlist"), "rdma 20049\ntcp 2049");
  server("nfsordma setup undo --restart");
  EXPECT_EQ(server(whole_state) + client(whole_state), stock);
}

TEST_F(LastingSetup, SlowItComesBackAfterAReboot) {
  // As on RHEL, the server is installed and neither running nor enabled.
  server(make_export + "; systemctl disable --now nfs-server; mkdir -m 777 '/srv/\"é\" #1'");
  const std::string stock = server(etc_state) + client(etc_state);
  const std::string odd_mount = "'/mnt/it'\\''s 100% \"é\"'";
  on_both(set_up_device, set_up_device + " --link-local");
  server(set_up_server + " --max-block-size 1m && nfsordma setup server '/srv/\"é\" #1' --clients 2001:db8::/64");
  client(set_up_client + " && nfsordma setup client '[2001:db8::1]:/srv/\"é\" #1' " + odd_mount + " --options vers=3");
  client("umount /mnt/data " + odd_mount);  // Or its shutdown would wait for the server.

  lab_script("reboot");
  client(until_true("nfsordma verify --expect rdma /mnt/data " + odd_mount + " >/dev/null", 200));
  EXPECT_THAT(client("findmnt -no OPTIONS /mnt/data"), AllOf(HasSubstr("proto=rdma"), HasSubstr("rsize=1048576")));
  on_both("nfsordma setup status && systemctl is-system-running", "nfsordma setup status && nfsordma doctor");
  expect_nothing_to_do(on_client(set_up_client + " --json"));

  // With the server away, the client boots, and mounts once the server is back.
  client("umount /mnt/data " + odd_mount);
  server("nft 'table inet away { chain in { type filter hook input priority 0; iifname eth1 drop; }; }'");
  lab_script("reboot client");
  EXPECT_EQ(client("systemctl is-active remote-fs.target; findmnt -t nfs,nfs4; true"), "active");
  client(until_true("journalctl -b -u mnt-data.mount | grep -q 'Failed to mount'", 200));
  server("nft delete table inet away");
  client(until_true("nfsordma verify --expect rdma /mnt/data " + odd_mount + " >/dev/null", 300));

  client("nfsordma setup undo");
  server("nfsordma setup undo");
  EXPECT_EQ(server(etc_state) + client(etc_state), stock);
  EXPECT_EQ(server(running_state) + client("rdma link; ls /mnt; systemctl --failed --no-legend"), "");
  EXPECT_EQ(server("nfsordma setup status"), "The journal has no setup.");
}

TEST_F(LastingSetup, SlowStoppingTheMountOfADeadServerTakesHalfAMinute) {
  on_both(make_export + " && " + set_up_device + " && " + set_up_server, set_up_device);
  client(set_up_client);
  server("nft 'table inet away { chain in { type filter hook input priority 0; iifname eth1 drop; }; }'");
  client("sleep 4; cd /; (timeout 5 sh -c 'echo x >/mnt/data/late' || true) >&- 2>&-");
  EXPECT_LT(on_client("systemctl stop mnt-data.mount").took, 50s);
  server("nft delete table inet away");
}

// The journal is saved, by a rename, before and after each step. This dies just before one of those.
std::string killed_at(unsigned rename, const std::string& command) {
  return fmt::format("strace -o /dev/null -e trace=rename -e inject=rename:signal=KILL:when={} {}", rename, command);
}

void expect_recovery_from_every_kill(Ran (*on_guest)(const std::string&), const std::string& command) {
  const std::string undo = "nfsordma setup undo --restart >&2; ";
  const std::string before = on_guest(whole_state).out;
  unsigned rename = 1;
  for (; rename < 40 && on_guest(killed_at(rename, command)).status != 0; ++rename) {
    // One in three is finished by running it again, and the others are taken back as they lie.
    if (rename % 3 == 0) {
      EXPECT_EQ(on_guest("nfsordma setup status").status, 1) << rename;
      EXPECT_TRUE(succeeded(on_guest(command + " && nfsordma setup status"))) << rename;
    }
    ASSERT_EQ(on_guest(undo + whole_state).out, before) << command << ", killed at " << rename;
  }
  EXPECT_GT(rename, 10U);
  // Each run of undo gets one step further.
  unsigned kills = 0;
  for (; kills < 40 && on_guest(killed_at(2, "nfsordma setup undo --restart")).status != 0; ++kills) {
  }
  EXPECT_GT(kills, 2U);
  EXPECT_EQ(on_guest(whole_state).out, before);
}

TEST_F(LastingSetup, SlowAKillAfterAnyStepIsRecoveredFrom) {
  const std::string by_hand = "rdma link add rxe0 type rxe netdev eth1";
  expect_recovery_from_every_kill(on_client, set_up_device);
  on_both(make_export + "; " + by_hand, by_hand);
  expect_recovery_from_every_kill(on_server, set_up_server);
  server(set_up_server);
  expect_recovery_from_every_kill(on_client, set_up_client);
}

TEST_F(LastingSetup, SlowSetupsShareWhatTheyBothNeedAndRespectTheAdmin) {
  server(make_export + " /srv/other; " + set_up_device + " --temporary");
  const std::string before = server(etc_state);
  server(set_up_server + " & nfsordma setup server /srv/other --clients 192.0.2.0/24 && wait $!");
  EXPECT_EQ(server("grep -c '\"shared\"' /var/lib/nfsordma/journal/2.json /var/lib/nfsordma/journal/3.json | cut -d: "
                   "-f2 | xargs"),
            "0 4");
  server("nfsordma setup undo 2 --restart && systemctl restart nfs-server && nfsordma setup status");
  EXPECT_EQ(server("wc -l </var/lib/nfs/etab; sort -u /proc/fs/nfsd/portlist"), "1\nrdma 20049\ntcp 2049");

  EXPECT_TRUE(refused(on_server("nfsordma setup server --max-block-size 1m"), 1, "Add --restart"));
  server("exportfs 192.0.2.9:/usr && nfsordma setup server --max-block-size 1m --restart --temporary");
  EXPECT_EQ(server("cat /proc/fs/nfsd/max_block_size; wc -l </var/lib/nfs/etab; sort -u /proc/fs/nfsd/portlist"),
            "1048576\n2\nrdma 20049\ntcp 2049");

  server("printf '[nfsd]\\nrdma=n\\n' >/etc/nfs.conf.d/99-off.conf");
  EXPECT_THAT(on_server("nfsordma setup status").out, HasSubstr("/etc/nfs.conf.d/99-off.conf:2 overrides it"));
  EXPECT_TRUE(refused(on_server("nfsordma setup server"), 1, "99-off.conf:2 is read after"));
  server("rm /etc/nfs.conf.d/99-off.conf; echo threads=4 >>/etc/nfs.conf.d/50-nfsordma.conf");
  const Ran undone = on_server("nfsordma setup undo --restart");
  EXPECT_EQ(undone.status, 1);
  EXPECT_THAT(undone.out, HasSubstr("50-nfsordma.conf stays: someone else has written to it"));
  server(
      "grep threads=4 /etc/nfs.conf.d/50-nfsordma.conf && rm /etc/nfs.conf.d/50-nfsordma.conf && nfsordma setup undo "
      "--restart");
  EXPECT_EQ(server("sort -u /proc/fs/nfsd/portlist"), "tcp 2049");
  EXPECT_EQ(server(etc_state), before);
  EXPECT_EQ(server("cat /proc/fs/nfsd/max_block_size"), "262144");
}

TEST_F(LastingSetup, SlowAMountThatTcpWouldCaptureAtBootIsRefused) {
  on_both(make_export + "; " + set_up_device + " --temporary && " + set_up_server, set_up_device + " --temporary");
  // The same server, by its other address.
  server("mkdir /srv/home; exportfs 198.51.100.2:/srv/home");
  client("echo 'server:/srv/home /home nfs defaults 0 0' >>/etc/fstab");
  const std::string before = client(whole_state);
  EXPECT_TRUE(refused(on_client(set_up_client), 1, "/etc/fstab:2 mounts /home from that server over TCP"));
  EXPECT_TRUE(refused(on_client("nfsordma setup client " + the_export + " /home"), 1, "/etc/fstab:2 already mounts"));
  EXPECT_TRUE(refused(on_client("nfsordma setup client " + the_export + " '/mnt/$HOME'"), 2, "cannot be written"));
  EXPECT_TRUE(refused(on_client("nfsordma setup client 192.0.2.1:/srv/missing /mnt/data --options vers=4.1"), 2,
                      "does not export"));
  EXPECT_EQ(client(whole_state), before);

  // A temporary mount is made to last with the options that it has.
  client(set_up_client + " --temporary --options vers=4.1");
  EXPECT_THAT(client(set_up_client), HasSubstr("Nothing makes rxe0 again after a reboot"));
  EXPECT_EQ(client("systemctl show -P FragmentPath mnt-data.mount | xargs grep Options="),
            "Options=port=20049,vers=4.1,proto=rdma,nofail");

  EXPECT_TRUE(refused(on_server("nfsordma setup undo 1"), 1, "rxe0 still carries 1 connection"));
  client("umount /mnt/data; mount -o vers=4.1,proto=rdma 192.0.2.1:/srv /mnt/data");
  EXPECT_THAT(on_client("nfsordma setup status").out,
              HasSubstr("CHANGED   mount on /mnt/data: 192.0.2.1:/srv is mounted there"));
}

void expect_proved_comparison(const std::string& target, const std::string& driver) {
  const Ran ran = on_client("cd /root; nfsordma compare " + target +
                            " --ssh server --profile quick --rounds 1 --size 4m --time 500ms --json");
  ASSERT_TRUE(succeeded(ran));
  const Json record = ran.json();
  EXPECT_EQ(record["client_host"]["rdma"]["driver"], driver);
  EXPECT_EQ(record["link"]["not_measured"], nullptr);
  std::set<std::string> seen;
  for (const Json& trial : record["trials"]) {
    seen.insert(trial["client"].get<std::string>() + " " + trial["transport"].get<std::string>() + " " +
                trial["proof"]["status"].get<std::string>());
  }
  EXPECT_THAT(seen, ElementsAre("kernel rdma proved", "kernel tcp proved", "native rdma proved", "native tcp proved"));
}

TEST_F(LastingSetup, SlowCompareRunsOverSiw) {
  EXPECT_TRUE(refused(on_client("nfsordma setup siw eth1"), 3, "has no module siw"));
  lab_script("siw");
  const std::string before = client(whole_state);
  on_both(make_export + "; nfsordma setup siw eth1", "nfsordma setup siw eth1");
  EXPECT_THAT(server(set_up_server), HasSubstr("TCP port 20049"));
  EXPECT_TRUE(refused(on_client(set_up_device), 2, "already has the RDMA device"));
  expect_proved_comparison(the_export, "siw");
  const std::string link = "nfsordma link 192.0.2.1 --ssh server --time 200ms ";
  client(link + "--latency && " + link + "--both --verify --queues 2 --depth 4");
  EXPECT_TRUE(refused(on_client(link + "--op ud"), 3, "has no datagrams"));

  client(set_up_client);
  lab_script("reboot client");
  client(until_true("nfsordma verify --expect rdma /mnt/data >/dev/null", 200));
  client("nfsordma doctor " + the_export + " --ssh server && nfsordma setup undo");
  EXPECT_EQ(client(whole_state), before);
}

TEST_F(LastingSetup, SlowCompareRunsOverIpv6) {
  on_both(make_export + "; " + set_up_device + " && nfsordma setup server /srv/export --clients 2001:db8::/64",
          set_up_device);
  expect_proved_comparison("[2001:db8::1]:/srv/export", "rxe");
  client(
      "nfsordma setup client [2001:db8::1]:/srv/export /mnt/data && nfsordma doctor [2001:db8::1]:/srv/export --ssh "
      "server");
  EXPECT_THAT(client("findmnt -no OPTIONS /mnt/data"), HasSubstr("proto=rdma6"));
}

}  // namespace
}  // namespace nfsordma::lab
