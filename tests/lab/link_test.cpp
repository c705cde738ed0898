#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

using Link = ReadyLab;

Json link_results(const std::string& options) {
  const Ran ran = on_client("nfsordma link 192.0.2.1 --ssh server --json --warmup 0 " + options);
  EXPECT_TRUE(succeeded(ran));
  return ran.json()["results"];
}

TEST_F(Link, TheBytesItCountsAreOnTheWire) {
  const WireCounter wire;
  for (const char* options : {"--op write", "--op read --reverse", "--op send --depth 6"}) {
    Json result = link_results(std::string("--time 300ms ") + options).at(0);
    const auto bytes = result["bytes"].get<double>();
    const auto counted = static_cast<double>(WireCounter::take().roce);
    EXPECT_GT(bytes, 0) << options;
    EXPECT_GE(counted, bytes) << options;
    EXPECT_NEAR(result["bytes_per_second"].get<double>(), bytes / result["elapsed_ns"].get<double>() * 1e9, 1)
        << options;
    EXPECT_EQ(result["client_device"]["wait"], "events");
    EXPECT_EQ(result["server_device"]["driver"], "rxe");
  }
}

TEST_F(Link, SlowLatencyIsLabelledAsHalfOrWholeRoundTrip) {
  const Json results = link_results("--latency --time 300ms");
  ASSERT_EQ(results.size(), 4U);
  for (const Json& result : results) {
    const double trips = result["latency_ns"]["mean"].get<double>() * result["operations"].get<double>() /
                         result["elapsed_ns"].get<double>();
    EXPECT_EQ(result["latency_kind"], result["op"] == "read" ? "round_trip" : "half_round_trip");
    EXPECT_NEAR(trips, result["op"] == "read" ? 1.0 : 0.5, 0.1) << result["op"];
  }
}

TEST_F(Link, SlowSmallSendsNeverOverrunTheReceiver) {
  const std::string refusals = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_rnr_err";
  const std::string before = client(refusals);
  EXPECT_GT(link_results("--op send --size 64 --depth 8 --time 1s").at(0)["operations"], 4 * 8);
  EXPECT_EQ(client(refusals), before);
}

TEST_F(Link, ChecksPayloadsOnSeveralQueuesBothWaysAtOnce) {
  const WireCounter wire;
  const Json results = link_results(
      "--op write --op read --op send --op ud --size 3001 --depth 4 --jobs 2 --queues 2 --both --verify --time 200ms");
  ASSERT_EQ(results.size(), 4U);
  double bytes = 0;
  for (const Json& result : results) {
    EXPECT_GT(result["client_initiated_bytes"], 0) << result["op"];
    EXPECT_LT(result["client_initiated_bytes"], result["bytes"]) << result["op"];
    EXPECT_GT(result["server_cpu_ns_per_gib"], 0) << result["op"];
    bytes += result["bytes"].get<double>();
  }
  EXPECT_GE(static_cast<double>(WireCounter::take().roce), bytes);
}

TEST_F(Link, SlowFindsAPayloadThatWasChangedOnTheWay) {
  // Soft-RoCE drops a changed packet by its checksum, so only TCP can be made to deliver one.
  change_client(
      "nft 'add table ip damage; add chain ip damage out { type filter hook output priority 0; }; "
      "add rule ip damage out tcp dport 18521 ip length gt 2000 @th,1600,8 set 0x55'",
      "nft delete table ip damage");
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh server --op tcp --size 4k --verify --time 2s"), 1,
                      "payload check failed: byte"));
}

TEST_F(Link, SlowCountsOnlyTheDatagramsThatArrive) {
  change_server(
      "nft 'add table ip loss; add chain ip loss in { type filter hook input priority 0; }; "
      "add rule ip loss in udp dport 4791 ip length gt 1000 numgen inc mod 10 0 counter drop'",
      "nft delete table ip loss");
  const Json result = link_results("--op ud --size 1k --depth 16 --time 1s").at(0);
  const std::string dropped = server("nft list table ip loss | grep -oP 'packets \\K\\d+'");
  EXPECT_GT(result["lost_datagrams"], 0);
  EXPECT_EQ(result["lost_datagrams"].dump(), dropped);
  EXPECT_NEAR(result["operations"].get<double>(), 9 * std::stod(dropped), 9);
}

TEST_F(Link, SlowDatagramsSurviveADeepWindow) {
  for (const char* options : {"--verify", "--depth 127", "--depth 2048"}) {
    EXPECT_GT(link_results(std::string("--op ud --size 64 --time 500ms ") + options).at(0)["operations"], 0) << options;
  }
}

TEST_F(Link, SlowASweepEndsAtThePortsLimit) {
  std::vector<std::uint64_t> sizes;
  for (const Json& result : link_results("--op ud --latency --size 1k-64k --time 100ms")) {
    sizes.push_back(result["size_bytes"]);
    EXPECT_GT(result["operations"], 0);
  }
  EXPECT_THAT(sizes, ElementsAre(1_KiB, 2_KiB, 4_KiB));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh server --op ud --size 8k"), 2, "at most 4 KiB"));
}

TEST_F(Link, SlowLeavesByTheGidThatItIsGiven) {
  change_client("ip address add 192.0.2.9/24 dev eth1", "ip address del 192.0.2.9/24 dev eth1");
  const std::string index = client("cd /sys/class/infiniband/rxe0/ports/1/gids; sleep 1; grep -l ffff:c000:0209 *");
  const Json device =
      link_results("--op send --latency --time 100ms --device rxe0:1 --gid-index " + index).at(0)["client_device"];
  EXPECT_EQ(device["gid_index"].dump(), index);
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh server --device mlx5_0"), 2, "This host has: rxe0:1"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh server --server-cpus 1"), 2, "CPU 1 does not exist"));
}

TEST_F(Link, SlowAKeptListenerOutlivesARefusedClient) {
  change_server(
      "nfsordma link --listen --keep --bind 192.0.2.1 --max-memory 4m >/tmp/listen 2>&1 </dev/null & echo $! "
      ">/tmp/pid; "
      "until grep -q Waiting /tmp/listen; do sleep 0.1; done",
      "kill $(cat /tmp/pid); timeout 10 tail --pid $(cat /tmp/pid) -f /dev/null");
  EXPECT_TRUE(refused(on_client("nfsordma link 2001:db8::1"), 3, "nfsordma link --listen"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --size 4m"), 2, "may have 4 MiB"));
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(succeeded(on_client("nfsordma link 192.0.2.1 --op read --time 100ms --depth 4")));
  }
}

TEST_F(Link, SlowPollsWhenTold) {
  EXPECT_THAT(
      client(
          "nfsordma link 192.0.2.1 --ssh server --op send --latency --wait poll --jobs 2 --time 300ms | tr '\\n' ' '"),
      AllOf(HasSubstr("The server's 2 threads polled on 1 CPU"), HasSubstr("(DSCP 0), polling")));
}

TEST_F(Link, SlowAListenerServesOneClientOverIpv6AndExits) {
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1"), 3, "nfsordma link --listen"));
  server("nfsordma link --listen >/tmp/listen 2>&1 </dev/null & until grep -q Waiting /tmp/listen; do sleep 0.1; done");
  const Ran ran = on_client("nfsordma link 2001:db8::1 --time 200ms --depth 8");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_THAT(ran.out, AllOf(HasSubstr("Software RDMA (rxe)"), HasSubstr("RDMA Read"), HasSubstr("Gb/s")));
  EXPECT_THAT(server("timeout 10 sh -c 'while pgrep -x nfsordma; do sleep 0.1; done'; cat /tmp/listen"),
              HasSubstr("Served 2001:db8::2"));
}

TEST_F(Link, SlowNamesWhatIsWrongWithThePathOrTheAgent) {
  EXPECT_TRUE(refused(on_client("nfsordma link server --ssh server"), 3, "198.51.100.1"));
  EXPECT_TRUE(
      refused(on_client("nfsordma link 192.0.2.1 --ssh server --agent-path /opt/none"), 3, "has no program /opt/none"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh nobody@server"), 3, "Permission denied"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh no-such-host"), 2, "Could not resolve"));
}

}  // namespace
}  // namespace nfsordma::lab
