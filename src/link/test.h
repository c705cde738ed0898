#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/units.h"
#include "stats/measurement.h"
#include "verbs/waiting.h"

namespace nfsordma::link {

enum class Op { write, read, send, tcp };
constexpr auto names(Op /*unused*/) { return std::array{"write", "read", "send", "tcp"}; }

// The client always opens the connection. The initiator is the end that posts the requests and keeps the time.
enum class End { client, server };
constexpr auto names(End /*unused*/) { return std::array{"client", "server"}; }

enum class Mode { bandwidth, latency };
constexpr auto names(Mode /*unused*/) { return std::array{"bandwidth", "latency"}; }

// What one sample of a result's latency is. The first two follow perftest.
enum class LatencyKind { half_round_trip, round_trip, list_completion, send_call };
constexpr auto names(LatencyKind /*unused*/) {
  return std::array{"half_round_trip", "round_trip", "list_completion", "send_call"};
}

inline constexpr std::uint64_t max_message_size = 64_MiB;
inline constexpr unsigned max_depth = 4096;

struct Test {
  Op op = Op::write;
  Mode mode = Mode::bandwidth;
  End initiator = End::client;
  std::uint64_t size = 64_KiB;
  unsigned depth = 128;  // Messages in flight, in an RDMA bandwidth test. Otherwise 1.
  Duration time = 5s;
  Duration warmup = 500ms;
  verbs::Waiting waiting = verbs::Waiting::automatic;

  LatencyKind latency_kind() const;
  std::string title() const;        // "RDMA Write"
  std::string description() const;  // "RDMA Write bandwidth from the server"

  static void fields(auto& self, auto& field) {
    field("op", self.op);
    field("mode", self.mode);
    field("initiator", self.initiator);
    field("size_bytes", self.size);
    field("depth", self.depth);
    field("time_ns", self.time);
    field("warmup_ns", self.warmup);
    field("wait", self.waiting);
    field.derived("latency_kind", self.latency_kind());
  }
};

// perftest's size and depth for that kind of test, so that the figures can be set side by side.
Test default_test(Op op, Mode mode);

// Throws unless the test is within the limits. Both ends call it: the server does not trust the client.
void validate(const Test& test);

// The device that one end of an RDMA test used.
struct DeviceUsed {
  std::string name;
  std::string driver;
  bool software = false;
  verbs::Waiting waiting = verbs::Waiting::automatic;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("driver", self.driver);
    field("software", self.software);
    field("wait", self.waiting);
  }
};

struct Result {
  Test test;
  stats::Measurement measured;
  std::optional<DeviceUsed> client_device;
  std::optional<DeviceUsed> server_device;

  static void fields(auto& self, auto& field) {
    field.inlined(self.test);
    field("client_device", self.client_device);
    field("server_device", self.server_device);
    field.inlined(self.measured);
  }
};

}  // namespace nfsordma::link
