#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/units.h"
#include "counters/drivers.h"
#include "stats/measurement.h"
#include "verbs/limits.h"
#include "verbs/waiting.h"

namespace nfsordma::link {

enum class Op { write, read, send, tcp, ud };
constexpr auto names(Op /*unused*/) { return std::array{"write", "read", "send", "tcp", "ud"}; }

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
inline constexpr unsigned max_jobs = 128;
inline constexpr unsigned max_queues = 256;  // Each takes two descriptors, of the 1,024 that a process usually has.

// A receiver posts this many times the depth.
inline constexpr unsigned receive_batches = 4;

// Messages start on cache lines of their own.
constexpr std::uint64_t room_for(std::uint64_t size) { return (size + 63) / 64 * 64; }

struct Test {
  Op op = Op::write;
  Mode mode = Mode::bandwidth;
  End initiator = End::client;
  std::uint64_t size = 64_KiB;
  unsigned depth = 128;  // Messages in flight on a queue pair, in an RDMA bandwidth test. Otherwise 1.
  Duration time = 5s;
  Duration warmup = 500ms;
  verbs::Waiting waiting = verbs::Waiting::automatic;
  unsigned jobs = 1;    // Threads that initiate.
  unsigned queues = 1;  // Of each.
  bool both = false;    // The other end initiates too, with as many jobs and connections of its own.
  bool verify = false;
  std::optional<std::uint8_t> tos;  // For RDMA. The client's serves both directions.

  unsigned threads() const { return both ? 2 * jobs : jobs; }  // On each end.
  std::uint64_t received_size() const;
  std::uint64_t outgoing_bytes() const;  // The two buffers of a connection.
  std::uint64_t incoming_bytes() const;
  std::uint64_t memory() const;  // The most that one end takes.

  LatencyKind latency_kind() const;
  std::string title() const;        // "RDMA Write"
  std::string description() const;  // "RDMA Write bandwidth from the server, 64 KiB"

  static void fields(auto& self, auto& field) {
    field("op", self.op);
    field("mode", self.mode);
    field("initiator", self.initiator);
    field("size_bytes", self.size);
    field("depth", self.depth);
    field("time_ns", self.time);
    field("warmup_ns", self.warmup);
    field("wait", self.waiting);
    field.added("jobs", self.jobs);
    field.added("queues", self.queues);
    field.added("both", self.both);
    field.added("verify", self.verify);
    field.added("tos", self.tos);
    field.derived("latency_kind", self.latency_kind());
  }
};

// For RDMA, perftest's size and depth for that kind of test, so that the results can be set side by side.
// Large messages get a smaller depth.
Test default_test(Op op, Mode mode, std::optional<std::uint64_t> size = {});

// Throws unless the test is within the limits. Both ends call it: the server does not trust the client.
void validate(const Test& test);

std::uint64_t largest_message(Op op, const verbs::PortLimits& limits);
void require_within(const Test& test, const verbs::PortLimits& limits);

// The device that one end of an RDMA test used.
struct DeviceUsed {
  std::string name;
  std::string driver;
  bool software = false;
  verbs::Waiting waiting = verbs::Waiting::automatic;
  std::optional<unsigned> port;
  std::optional<unsigned> gid_index;
  std::optional<unsigned> tos;            // On RoCE.
  std::optional<unsigned> service_level;  // On InfiniBand.

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("driver", self.driver);
    field("software", self.software);
    field("wait", self.waiting);
    field.added("port", self.port);
    field.added("gid_index", self.gid_index);
    field.added("tos", self.tos);
    field.added("service_level", self.service_level);
  }
};

struct Result {
  Test test;
  stats::Measurement measured;
  std::optional<DeviceUsed> client_device;
  std::optional<DeviceUsed> server_device;
  std::optional<std::uint64_t> client_initiated_bytes;
  std::optional<std::uint64_t> lost;
  std::optional<Duration> client_cpu;  // Of the whole host, while the clocks ran.
  std::optional<Duration> server_cpu;
  std::optional<unsigned> client_node;  // The NUMA node that its threads were kept to.
  std::optional<unsigned> server_node;
  std::optional<unsigned> client_cpus;  // How many its threads had.
  std::optional<unsigned> server_cpus;
  std::optional<std::uint64_t> fabric_errors;  // These two are of the RDMA devices of both ends.
  std::optional<std::uint64_t> ack_timeouts;
  std::optional<counters::FabricCounts> client_counts;  // Those that rose. Nothing if the port has none.
  std::optional<counters::FabricCounts> server_counts;

  std::optional<Duration> cpu_per_gibibyte(End end) const;

  static void fields(auto& self, auto& field) {
    field.inlined(self.test);
    field("client_device", self.client_device);
    field("server_device", self.server_device);
    field.added("client_initiated_bytes", self.client_initiated_bytes);
    field.added("lost_datagrams", self.lost);
    field.added("client_cpu_ns", self.client_cpu);
    field.added("server_cpu_ns", self.server_cpu);
    field.derived("client_cpu_ns_per_gib", self.cpu_per_gibibyte(End::client));
    field.derived("server_cpu_ns_per_gib", self.cpu_per_gibibyte(End::server));
    field.added("client_numa_node", self.client_node);
    field.added("server_numa_node", self.server_node);
    field.added("client_cpu_count", self.client_cpus);
    field.added("server_cpu_count", self.server_cpus);
    field.added("fabric_errors", self.fabric_errors);
    field.added("ack_timeouts", self.ack_timeouts);
    field.added("client_fabric_counters", self.client_counts);
    field.added("server_fabric_counters", self.server_counts);
    field.inlined(self.measured);
  }
};

}  // namespace nfsordma::link
