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

TEST_F(Link, LatencyIsLabelledAsHalfOrWholeRoundTrip) {
  const Json results = link_results("--latency --time 300ms");
  ASSERT_EQ(results.size(), 4U);
  for (const Json& result : results) {
    const double trips = result["latency_ns"]["mean"].get<double>() * result["operations"].get<double>() /
                         result["elapsed_ns"].get<double>();
    EXPECT_EQ(result["latency_kind"], result["op"] == "read" ? "round_trip" : "half_round_trip");
    EXPECT_NEAR(trips, result["op"] == "read" ? 1.0 : 0.5, 0.1) << result["op"];
  }
}

TEST_F(Link, SmallSendsNeverOverrunTheReceiver) {
  const std::string refusals = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_rnr_err";
  const std::string before = client(refusals);
  EXPECT_GT(link_results("--op send --size 64 --depth 8 --time 1s").at(0)["operations"], 4 * 8);
  EXPECT_EQ(client(refusals), before);
}

TEST_F(Link, PollsWhenTold) {
  EXPECT_EQ(link_results("--op send --latency --wait poll --time 300ms").at(0)["server_device"]["wait"], "poll");
}

TEST_F(Link, AListenerServesOneClientOverIpv6AndExits) {
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1"), 3, "nfsordma link --listen"));
  server("nfsordma link --listen >/tmp/listen 2>&1 </dev/null & until grep -q Waiting /tmp/listen; do sleep 0.1; done");
  const Ran ran = on_client("nfsordma link 2001:db8::1 --time 200ms --depth 8");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_THAT(ran.out, AllOf(HasSubstr("Software RDMA (rxe)"), HasSubstr("RDMA Read"), HasSubstr("Gb/s")));
  EXPECT_THAT(server("timeout 10 sh -c 'while pgrep -x nfsordma; do sleep 0.1; done'; cat /tmp/listen"),
              HasSubstr("Served 2001:db8::2"));
}

TEST_F(Link, NamesWhatIsWrongWithThePathOrTheAgent) {
  EXPECT_TRUE(refused(on_client("nfsordma link server --ssh server"), 3, "198.51.100.1"));
  EXPECT_TRUE(
      refused(on_client("nfsordma link 192.0.2.1 --ssh server --agent-path /opt/none"), 3, "has no '/opt/none'"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh nobody@server"), 3, "Permission denied"));
  EXPECT_TRUE(refused(on_client("nfsordma link 192.0.2.1 --ssh no-such-host"), 2, "Could not resolve"));
}

}  // namespace
}  // namespace nfsordma::lab
