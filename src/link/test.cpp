#include "link/test.h"

#include <fmt/format.h>

#include "base/enum.h"
#include "base/error.h"

namespace nfsordma::link {
namespace {

constexpr std::uint64_t smallest_tcp_read = 256_KiB;
constexpr std::uint64_t datagram_header = 40;  // The device puts the packet's routing header first.
constexpr std::uint64_t default_bytes_in_flight = 32_MiB;

// Upper bounds on what a driver takes for a request of a queue, and on a thread's stack, counts and sockets.
constexpr std::uint64_t queue_entry_size = 512;
constexpr std::uint64_t thread_overhead = 512_KiB;

// Small messages take turns in a page, as in perftest: a card's transfers to one cache line wait for each other.
std::uint64_t unchecked_bytes(std::uint64_t size) { return std::max<std::uint64_t>(room_for(size), 4_KiB); }

void require_range(const char* what, unsigned value, unsigned most) {
  if (value < 1 || value > most) {
    throw bad_input(fmt::format("{} must be from 1 to {}, not {}", what, most, value));
  }
}

}  // namespace

LatencyKind Test::latency_kind() const {
  if (mode == Mode::latency) {
    return op == Op::read ? LatencyKind::round_trip : LatencyKind::half_round_trip;
  }
  return op == Op::tcp ? LatencyKind::send_call : LatencyKind::list_completion;
}

std::string Test::title() const {
  return std::array{"RDMA Write", "RDMA Read", "RDMA Send", "TCP", "UD Send"}.at(static_cast<std::size_t>(op));
}

std::string Test::description() const {
  return fmt::format("{} {} from {}, {}", title(), name_of(mode), both ? "both ends" : "the " + name_of(initiator),
                     format_bytes(size));
}

std::uint64_t Test::received_size() const { return size + (op == Op::ud ? datagram_header : 0); }

std::uint64_t Test::outgoing_bytes() const { return verify ? room_for(size) * depth : unchecked_bytes(size); }

std::uint64_t Test::incoming_bytes() const {
  if (op == Op::tcp) {
    return std::max(size, smallest_tcp_read);
  }
  const unsigned in_flight = op == Op::send || op == Op::ud ? receive_batches * depth : depth;
  return verify ? room_for(received_size()) * in_flight : unchecked_bytes(received_size());
}

std::uint64_t Test::memory() const {
  // Two sends for each message in flight (a Write and its read-back), and the receives. A ping-pong's queues hold 64.
  const std::uint64_t requests = (2 + receive_batches) * std::max(depth, 64U);
  const std::uint64_t qp = outgoing_bytes() + incoming_bytes() + (verify ? size : 0) + requests * queue_entry_size;
  return threads() * (queues * qp + thread_overhead);
}

std::optional<Duration> Result::cpu_per_gibibyte(End end) const {
  const auto& cpu = end == End::client ? client_cpu : server_cpu;
  if (!cpu || measured.bytes == 0 || test.mode == Mode::latency) {
    return std::nullopt;
  }
  // The cap keeps the result within a Duration.
  return Duration(static_cast<Duration::rep>(
      std::min(static_cast<double>(cpu->count()) * 1_GiB / static_cast<double>(measured.bytes), 1e18)));
}

Test default_test(Op op, Mode mode, std::optional<std::uint64_t> size) {
  const bool latency = mode == Mode::latency;
  // Each TCP message costs a system call. At 64 KiB those calls limit a stream. NFS sends up to 1 MiB at a time.
  const std::uint64_t bulk_size = op == Op::tcp ? 1_MiB : 64_KiB;
  const std::uint64_t bytes = size.value_or(latency ? 2 : bulk_size);
  const auto depth = static_cast<unsigned>(
      std::clamp<std::uint64_t>(default_bytes_in_flight / std::max<std::uint64_t>(bytes, 1), 4, 128));
  return {.op = op, .mode = mode, .size = bytes, .depth = latency || op == Op::tcp ? 1U : depth};
}

void validate(const Test& test) {
  if (test.size < 1 || test.size > max_message_size) {
    throw bad_input(fmt::format("a message must have from 1 B to {}, not {}", format_bytes(max_message_size),
                                format_bytes(test.size)));
  }
  const bool is_latency = test.mode == Mode::latency;
  require_range("the depth", test.depth, is_latency && test.op != Op::tcp ? 1 : max_depth);
  require_range("the number of jobs", test.jobs, max_jobs);
  require_range("the number of queue pairs of a job", test.queues, is_latency || test.op == Op::tcp ? 1 : max_queues);
  require_range("the number of all queue pairs", test.threads() * test.queues, max_queues);
  if (test.time <= 0s || test.time > 24h || test.warmup < 0s || test.warmup > 24h) {
    throw bad_input("a link test must last longer than 0 s, and at most a day");
  }
  if (is_latency && (test.verify || test.both)) {
    throw bad_input("a latency test checks no payload, and has one initiator");
  }
}

std::uint64_t largest_message(Op op, const verbs::PortLimits& limits) {
  if (op == Op::tcp) {
    return max_message_size;
  }
  return std::min(op == Op::ud ? limits.mtu : limits.message_size, max_message_size);
}

void require_within(const Test& test, const verbs::PortLimits& limits) {
  if (test.op == Op::ud && !limits.has_datagrams) {
    throw cannot_test(limits.device + " has no datagrams, since iWARP and QLogic's cards have none",
                      "Leave out --op ud.");
  }
  if (const std::uint64_t largest = largest_message(test.op, limits); test.size > largest) {
    throw bad_input(
        fmt::format("on {}, {} has at most {}", limits.device,
                    test.op == Op::ud ? "a datagram is one packet, and so" : "a message", format_bytes(largest)),
        "Use a smaller --size.");
  }
}

}  // namespace nfsordma::link
