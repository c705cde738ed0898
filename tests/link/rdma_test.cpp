#include <random>

#include <fmt/format.h>

#include "base/enum.h"
#include "link/session.h"
#include "link/worker_pair.h"
#include "support/fake_verbs/device.h"
#include "support/support.h"

namespace nfsordma::link {
namespace {

std::uint64_t bytes_moved_by(Op op) {
  const fake_verbs::Counters card = fake_verbs::counters();
  switch (op) {
    case Op::write:
      return card.written;
    case Op::read:
      return card.read;
    case Op::send:
      return card.sent;
    default:
      return card.in_datagrams;
  }
}

// More than twice the deepest queue of these tests, so that an entry that is never freed shows.
constexpr std::uint64_t enough = 150;

void expect_true_count(const link::Test& test, std::uint64_t messages = enough) {
  WorkerPair pair(test);
  const std::uint64_t before = bytes_moved_by(test.op);
  const Moved moved = pair.move_at_least(messages);
  EXPECT_GE(moved.measured.operations, messages);
  EXPECT_EQ(moved.measured.bytes, moved.measured.operations * test.size);
  EXPECT_EQ(moved.measured.bytes, bytes_moved_by(test.op) - before);
  EXPECT_EQ(moved.lost, 0U);
}

using LinkCase = std::tuple<fake_verbs::Profile, Op, verbs::Waiting>;

std::vector<LinkCase> every_case() {
  std::vector<LinkCase> cases;
  for (const fake_verbs::Profile& card : fake_verbs::profiles()) {
    for (const Op op : {Op::write, Op::read, Op::send, Op::ud}) {
      for (const verbs::Waiting waiting : {verbs::Waiting::poll, verbs::Waiting::events}) {
        if (op != Op::ud || card.has_datagrams) {
          cases.emplace_back(card, op, waiting);
        }
      }
    }
  }
  return cases;
}

class LinkOverRdma : public testing::TestWithParam<LinkCase> {
 protected:
  static Op op() { return std::get<Op>(GetParam()); }
  static verbs::Waiting waiting() { return std::get<verbs::Waiting>(GetParam()); }

  static link::Test bandwidth(std::uint64_t size, bool verify = false) {
    return {.op = op(), .size = size, .depth = 8, .waiting = waiting(), .verify = verify};
  }

  fake_verbs::Device device_{std::get<fake_verbs::Profile>(GetParam())};
};

TEST_P(LinkOverRdma, BandwidthCountsTheBytesThatTheCardMoved) {
  expect_true_count(bandwidth(1_KiB));
  EXPECT_EQ(fake_verbs::counters().events_requested > 0, waiting() == verbs::Waiting::events);
}

TEST_P(LinkOverRdma, SmallMessagesGoOverSeveralQueuePairs) {
  link::Test test = bandwidth(64);
  test.queues = 2;
  expect_true_count(test);
}

TEST_P(LinkOverRdma, LatencyCountsRoundTrips) {
  WorkerPair pair({.op = op(), .mode = Mode::latency, .size = 2, .depth = 1, .waiting = waiting()});
  const std::uint64_t before = bytes_moved_by(op());
  const Moved moved = pair.move_at_least(enough);
  EXPECT_GE(moved.measured.operations, enough);
  // On a busy machine an answer to a datagram can come so late that it counts as lost.
  const std::uint64_t bytes_per_trip = op() == Op::read ? 2 : 4;
  EXPECT_GE(bytes_moved_by(op()) - before, moved.measured.operations * bytes_per_trip);
  EXPECT_LE(bytes_moved_by(op()) - before, (moved.measured.operations + moved.lost) * bytes_per_trip);
}

TEST_P(LinkOverRdma, TheServerCanInitiate) {
  link::Test test = bandwidth(1_KiB);
  test.initiator = End::server;
  expect_true_count(test);
}

TEST_P(LinkOverRdma, VerifyPassesIntactData) { expect_true_count(bandwidth(1001, true)); }

TEST_P(LinkOverRdma, VerifyFindsADamagedByte) {
  fake_verbs::damage_transfers();
  EXPECT_THAT(error_of([] { WorkerPair(bandwidth(1001, true)).move_at_least(enough); }),
              AllOf(HasSubstr("exit 1"), HasSubstr("payload check failed: byte 1000 of message")));
}

INSTANTIATE_TEST_SUITE_P(On, LinkOverRdma, testing::ValuesIn(every_case()), [](const auto& each) {
  return fmt::format("{}_{}_{}", std::get<0>(each.param).name, name_of(std::get<1>(each.param)),
                     name_of(std::get<2>(each.param)));
});

TEST(LinkOverRdmaProperty, AnySizeDepthAndOrderOfCompletionsGivesATrueCount) {
  const auto cases = every_case();
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    std::mt19937_64 random(seed);
    const auto& [card, op, waiting] = cases[random() % cases.size()];
    const link::Test test{.op = op,
                          .initiator = random() % 2 == 0 ? End::client : End::server,
                          .size = 1 + random() % (std::uint64_t{2} << random() % (op == Op::ud ? 10 : 14)),
                          .depth = static_cast<unsigned>(1 + random() % 70),
                          .waiting = waiting,
                          .queues = static_cast<unsigned>(1 + random() % 2),
                          .verify = random() % 2 == 0};
    SCOPED_TRACE(fmt::format("seed {}, on {}: {}", seed, card.name, compact_json(encode(test))));
    const fake_verbs::Device device(card, seed);
    EXPECT_EQ(error_of([&] { expect_true_count(test, 10 * std::uint64_t{test.depth}); }), "no error");
  }
}

TEST(LinkOverRdmaLimits, TheDefaultsFitEveryCardAndTooDeepAQueueIsNamed) {
  for (const auto& [card, op, waiting] : every_case()) {
    SCOPED_TRACE(fmt::format("{} on {}", name_of(op), card.name));
    const fake_verbs::Device device(card);
    link::Test test = default_test(op, Mode::bandwidth, 256);
    EXPECT_EQ(error_of([&] { const WorkerPair pair(test); }), "no error");
    test.depth = max_depth;
    const unsigned needed = op == Op::send || op == Op::ud ? receive_batches * max_depth : max_depth + 1;
    if (waiting == verbs::Waiting::poll && card.queue_depth < 4096) {
      EXPECT_THAT(error_of([&] { const WorkerPair pair(test); }),
                  HasSubstr(fmt::format("hold at most {} requests, and this needs {}", card.queue_depth, needed)));
    }
  }
}

TEST(LinkOverRdmaLimits, ACardWithoutDatagramsIsKnownBeforeAnyTest) {
  for (const fake_verbs::Profile& card : fake_verbs::profiles()) {
    const fake_verbs::Device device(card);
    EXPECT_THAT(error_of([] { require_within({.op = Op::ud, .size = 1}, limits_toward({.server = loopback()})); }),
                HasSubstr(card.has_datagrams ? "no error" : "fake0 has no datagrams"))
        << card;
  }
}

TEST(LinkOverRdmaDatagram, OneThatIsNotAnsweredCountsAsLost) {
  const fake_verbs::Device device;
  const Moved moved =
      WorkerPair({.op = Op::ud, .mode = Mode::latency, .size = 2, .depth = 1, .waiting = verbs::Waiting::events})
          .drive_once();
  EXPECT_EQ(moved.lost, 1U);
  EXPECT_EQ(moved.measured.operations, 0U);
}

// Both halves of the whole exchange, as the command and the agent run them.
Result run_both_ends(const link::Test& test) {
  ControlChannels control;
  [[maybe_unused]] const auto server = std::async(std::launch::async, [&] {
    try {
      serve_test(control.server, control.server.receive(Deadline(20s))["link"], {});
    } catch (const Error& error) {
      control.server.send_error(error);
    }
  });
  return run_test(control.client, {.server = loopback()}, test);
}

TEST(LinkOverRdmaSession, JobsAtBothEndsAddUp) {
  const fake_verbs::Device device;
  const Result result =
      run_both_ends({.op = Op::send, .size = 4_KiB, .depth = 4, .time = 5ms, .warmup = 0s, .jobs = 2, .both = true});
  EXPECT_EQ(result.measured.bytes, fake_verbs::counters().sent);
  EXPECT_GT(result.client_initiated_bytes, 0U);
  EXPECT_LT(result.client_initiated_bytes, result.measured.bytes);
  EXPECT_EQ(result.server_device.value().name, "fake0");
  EXPECT_EQ(result.client_device.value().waiting, verbs::Waiting::poll) << "as on any hardware";
}

TEST(LinkOverRdmaSession, BothEndsReportTheClientsTos) {
  const fake_verbs::Device device;
  const Result result = run_both_ends({.time = 5ms, .warmup = 0s, .tos = 106});
  EXPECT_EQ(result.client_device.value().tos, 106U);
  EXPECT_EQ(result.server_device.value().tos, 106U);
}

TEST(LinkOverRdmaSession, TheServerCanInitiate) {
  const fake_verbs::Device device(fake_verbs::profile("cxgb4"));
  const Result result = run_both_ends({.op = Op::write, .initiator = End::server, .time = 5ms, .warmup = 0s});
  EXPECT_GT(result.measured.bytes, 0U);
  EXPECT_EQ(result.measured.bytes, fake_verbs::counters().written);
  EXPECT_EQ(result.client_initiated_bytes, 0U);
  EXPECT_GT(result.measured.longest_gap, 0s);
}

// The test would last a minute. The first step is left out, since a lost answer to it is asked for again.
TEST(LinkOverRdmaSession, ALostConnectionEndsTheTestAtAnyStep) {
  for (const char* card : {"mlx5", "cxgb4"}) {
    for (unsigned step = 1; step < 9; ++step) {
      const fake_verbs::Device device(fake_verbs::profile(card));
      fake_verbs::inject(RDMA_CM_EVENT_DISCONNECTED, step);
      EXPECT_THAT(error_of([] { run_both_ends({.op = Op::send, .size = 64, .depth = 2, .time = 60s}); }),
                  AllOf(HasSubstr("exit 3"), HasSubstr("RDMA"), Not(HasSubstr("Invalid argument"))))
          << card << ", step " << step;
    }
  }
}

TEST(LinkOverRdmaSession, AFaultThatCompletesNothingIsNamedAtOnce) {
  const fake_verbs::Device device;
  fake_verbs::inject(IBV_EVENT_CQ_ERR, 10);
  EXPECT_THAT(error_of([] { run_both_ends({.op = Op::write, .time = 60s}); }),
              HasSubstr("failed: fake0 reports that a completion queue overran"));
}

TEST(LinkOverRdmaSession, TheClientReportsDamageThatTheServerFound) {
  const fake_verbs::Device device;
  fake_verbs::damage_transfers();
  EXPECT_THAT(error_of([] { run_both_ends({.op = Op::send, .depth = 4, .time = 5ms, .warmup = 0s, .verify = true}); }),
              AllOf(HasSubstr("exit 1"), HasSubstr("payload check failed")));
}

TEST(LinkOverRdmaSession, ADatagramMustFitThePortsMtu) {
  const fake_verbs::Device device({.mtu = IBV_MTU_512});
  EXPECT_THAT(error_of([] { run_both_ends({.op = Op::ud, .size = 513}); }),
              HasSubstr("on fake0, a datagram is one packet, and so has at most 512 B"));
}

}  // namespace
}  // namespace nfsordma::link
