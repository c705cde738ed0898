#include <future>

#include "base/enum.h"
#include "link/session.h"
#include "link/worker.h"
#include "support/fake_verbs/device.h"
#include "support/support.h"

namespace nfsordma::link {
namespace {

Address loopback() { return Address::parse("127.0.0.1").value(); }

struct ControlChannels {
  std::pair<Fd, Fd> sockets = socket_pair();
  Channel client{std::move(sockets.first), "the server"};
  Channel server{std::move(sockets.second), "the client"};
};

// One worker at each end, connected. The client's initiates.
class WorkerPair {
 public:
  explicit WorkerPair(const link::Test& test) : test_(test) {
    const Listening listening = listen_rdma({test_, 7, control_.server, stop_}, loopback());
    auto accepted = std::async(std::launch::async, listening.accept);
    client_ = connect_rdma({test_, 7, control_.client, stop_}, loopback().with_port(listening.port), {})();
    server_ = accepted.get();
  }

  Moved drive_once() { return client_->drive(Stopwatch(1ms, stop_)); }

  // A test ends by the clock. So that a slow machine covers as much as a fast one, this repeats it up to a count.
  Moved move_at_least(std::uint64_t messages) {
    auto responder = std::async(std::launch::async, [&] { stop_on_failure([&] { server_->respond(); }); });
    Moved sum;
    try {
      stop_on_failure([&] {
        for (const Deadline deadline(60s); sum.measured.operations < messages && !deadline.passed();) {
          sum.overlay(drive_once());
        }
      });
    } catch (const Interrupted&) {
      // The responder has stopped us, and has the reason.
    }
    stop_.set();
    responder.get();
    return sum;
  }

 private:
  void stop_on_failure(const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      stop_.set();
      throw;
    }
  }

  link::Test test_;
  ControlChannels control_;
  EventFd stop_;
  std::unique_ptr<LinkWorker> client_;
  std::unique_ptr<LinkWorker> server_;
};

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

class LinkOverRdma : public testing::TestWithParam<std::tuple<Op, verbs::Waiting>> {
 protected:
  // More than twice the deepest queue of these tests, so that an entry that is never freed shows.
  static constexpr std::uint64_t enough = 150;

  static Op op() { return std::get<Op>(GetParam()); }
  static verbs::Waiting waiting() { return std::get<verbs::Waiting>(GetParam()); }

  static link::Test bandwidth(std::uint64_t size, bool verify = false) {
    return {.op = op(), .size = size, .depth = 8, .waiting = waiting(), .verify = verify};
  }

  static void expect_true_count(const link::Test& test) {
    const std::uint64_t before = bytes_moved_by(op());
    const Moved moved = WorkerPair(test).move_at_least(enough);
    EXPECT_GE(moved.measured.operations, enough);
    EXPECT_EQ(moved.measured.bytes, moved.measured.operations * test.size);
    EXPECT_EQ(moved.measured.bytes, bytes_moved_by(op()) - before);
    EXPECT_EQ(moved.lost, 0U);
  }

  fake_verbs::Device device_;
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
  const Moved moved = WorkerPair({.op = op(), .mode = Mode::latency, .size = 2, .depth = 1, .waiting = waiting()})
                          .move_at_least(enough);
  EXPECT_GE(moved.measured.operations, enough);
  // On a busy machine an answer to a datagram can come so late that it counts as lost.
  const std::uint64_t bytes_per_trip = op() == Op::read ? 2 : 4;
  EXPECT_GE(bytes_moved_by(op()), moved.measured.operations * bytes_per_trip);
  EXPECT_LE(bytes_moved_by(op()), (moved.measured.operations + moved.lost) * bytes_per_trip);
}

TEST_P(LinkOverRdma, VerifyPassesIntactData) { expect_true_count(bandwidth(1001, true)); }

TEST_P(LinkOverRdma, VerifyFindsADamagedByte) {
  fake_verbs::damage_transfers();
  EXPECT_THAT(error_of([] { WorkerPair(bandwidth(1001, true)).move_at_least(enough); }),
              AllOf(HasSubstr("exit 1"), HasSubstr("payload check failed: byte 1000 of message")));
}

INSTANTIATE_TEST_SUITE_P(Each, LinkOverRdma,
                         testing::Combine(testing::Values(Op::write, Op::read, Op::send, Op::ud),
                                          testing::Values(verbs::Waiting::poll, verbs::Waiting::events)),
                         [](const auto& each) {
                           return name_of(std::get<0>(each.param)) + "_" + name_of(std::get<1>(each.param));
                         });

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
  auto server = std::async(std::launch::async, [&] {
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

TEST(LinkOverRdmaSession, TheServerCanInitiate) {
  const fake_verbs::Device device;
  const Result result = run_both_ends({.op = Op::read, .initiator = End::server, .time = 5ms, .warmup = 0s});
  EXPECT_GT(result.measured.bytes, 0U);
  EXPECT_EQ(result.measured.bytes, fake_verbs::counters().read);
  EXPECT_EQ(result.client_initiated_bytes, 0U);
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
