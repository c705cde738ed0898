#include "base/text.h"
#include "lab/lab.h"

// What a measurement leaves behind on the two hosts, and what it says of their other work.
namespace nfsordma::lab {
namespace {

using Traces = ReadyLab;

// Mounts, NFS clients, what the daemons hold open, and the kernel's complaints. Soft-RoCE logs on its own account.
const std::string host_traces = R"(
  for try in $(seq 50); do pgrep -x nfsordma >/dev/null || break; sleep 0.2; done; sleep 1
  grep -v /run/user/ /proc/mounts; cat /proc/fs/nfsfs/servers /var/lib/nfs/rmtab
  ls /run/rpc_pipefs/nfs /proc/fs/nfsd/clients; rdma resource show qp | wc -l
  for id in $(pidof rpc.idmapd rpc.statd rpcbind); do readlink /proc/$id/fd/* | grep -v ^socket; done
  dmesg --level emerg,alert,crit,err,warn --notime | grep -Ev 'rdma_rxe|hrtimer|clocksource' | sort -u; true)";

// The processes that use a quarter of a CPU for two seconds.
const std::string busy_processes = R"(
  ticks() { cat /proc/[0-9]*/stat 2>&- | awk '{ print $1, $2, $14 + $15 }'; }
  (ticks; sleep 2; ticks) | awk '$1 in at && $3 - at[$1] > 50 { print $2 } { at[$1] = $3 }')";

// With a mount of the host's in place, rpc.idmapd never closes a pipe whose name sorts before that mount's.
void expect_no_traces(const std::string& runs) {
  const std::string before = server(host_traces) + client(host_traces);
  client("cd /root/work; set -e; " + runs);
  EXPECT_EQ(server(host_traces) + client(host_traces), before);
  EXPECT_EQ(server(busy_processes) + client(busy_processes), "");
}

const std::string tiny_io = "nfsordma io " + the_export + " --size 64k --time 50ms ";

// An NFS 4.0 client has no way to end its lease.
const std::string until_leases_end =
    R"(timeout 200 sh -c 'while grep -qs "^minor version: 0" /proc/fs/nfsd/clients/*/info; do sleep 1; done')";

TEST_F(Traces, SlowManyRunsLeaveBothHostsAsTheyWere) {
  spoil();
  lab_script("reboot client");  // So that the names start at clnt0, and pass clntf and clntff.
  client("nfsordma setup rxe eth1 --temporary; mount -o proto=rdma " + the_export + " /mnt/host; pgrep -x rpc.idmapd");
  client("mount -o vers=3,nolock " + the_export + " /mnt && umount /mnt");  // Loads the module.
  expect_no_traces("for version in 4.0 4.1 4.2 3; do for proto in tcp rdma; do " + tiny_io +
                   "--vers $version --proto $proto; done; done; nfsordma verify /mnt/host --data; nfsordma compare " +
                   the_export + " --ssh server --profile quick --size 4m --time 100ms --rounds 2; ssh server " +
                   shell_word(until_leases_end));
}

TEST_F(Traces, SlowAKilledRunLeavesNoDaemonSpinning) {
  spoil();
  lab_script("reboot client");
  client("nfsordma setup rxe eth1 --temporary; mount -o proto=rdma " + the_export + " /mnt/host; pgrep -x rpc.idmapd");
  client("nfsordma io " + the_export + " --size 1m --time 1m >/root/work/log 2>&1 & " +
         "until grep -qs ^running /root/work/log; do sleep 0.1; done; kill -KILL $!");
  EXPECT_THAT(client(host_traces), Not(HasSubstr("deleted")));
  EXPECT_EQ(client(busy_processes), "");
}

TEST_F(Traces, SlowTheFindingOnOtherWorkNamesTheProcess) {
  const std::string spin = "cp /usr/bin/yes /tmp/spinner; timeout 120 /tmp/spinner >/dev/null 2>&- <&- &";
  change_server(spin, "pkill -x spinner");
  change_client(spin, "pkill -x spinner");
  const Ran ran = on_client("cd /root/work; nfsordma compare " + the_export +
                            " --ssh server --rate 1m --client kernel --mount proto=tcp --workload randread-4k "
                            "--size 1m --time 200ms --rounds 1 --json");
  const std::string findings = ran.json()["findings"].dump();
  for (const std::string& id : {server("pgrep -x spinner"), client("pgrep -x spinner")}) {
    EXPECT_THAT(findings, HasSubstr("before the run: spinner (process " + id + ")"));
  }
}

TEST_F(Traces, SlowIoReportsTheShareOfOtherPrograms) {
  mount_on_client("proto=rdma");
  const std::string io = "nfsordma io /mnt/host --size 4m --time 2s --bs 64k --depth 1";
  EXPECT_THAT(client(io), Not(HasSubstr("other programs")));
  EXPECT_THAT(client(io + " --buffered --rw read"), Not(HasSubstr("other programs")));
  change_client(
      "mkdir /mnt/host/other; fio --directory=/mnt/host/other --name=other --size=4m --rw=randread --bs=64k --direct=1 "
      "--time_based --runtime=60 "
      "--thread >/dev/null 2>&1 & sleep 6",
      "pkill -x fio; while pgrep -x fio; do sleep 0.2; done; rm -r /mnt/host/other");
  EXPECT_THAT(client(io + " | tr '\\n' ' '"),
              testing::ContainsRegex("other programs on this host moved .*, which is [2-7].%"));
}

// Ten seconds of requests wait behind the limit.
TEST_F(Traces, SlowABusyServerGetsTimeToDrainAndToCleanUp) {
  mount_on_client("proto=tcp");
  const std::string limit = "tc qdisc add dev eth1 root tbf rate 8mbit burst 32k limit 1m";
  const std::string io = " --size 16m --time 1s --warmup 0 --bs 64k --jobs 4 --depth 40 ";
  change_server(limit, "tc qdisc del dev eth1 root");
  EXPECT_THAT(on_client("nfsordma io /mnt/host --rw randrw --verify" + io).err,
              AllOf(HasSubstr("\nwaiting for the requests in flight\n"), HasSubstr("\nreading back what was written\n"),
                    HasSubstr("\nremoving the test's files\n")));
  const Ran ran =
      on_client("nfsordma io /mnt/host" + io + " 2>/root/work/log & until grep -qs ^running /root/work/log; " +
                "do sleep 0.1; done; sleep 1; kill $!; wait $!; cat /root/work/log");
  EXPECT_THAT(ran.out, AllOf(HasSubstr("The server is busy"), Not(HasSubstr("may remain"))));
  EXPECT_EQ(server("ls -A /srv/export"), "");
}

}  // namespace
}  // namespace nfsordma::lab
