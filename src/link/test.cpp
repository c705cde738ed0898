#include "link/test.h"

#include <fmt/core.h>

#include "base/enum.h"
#include "base/error.h"

namespace nfsordma::link {

LatencyKind Test::latency_kind() const {
  if (mode == Mode::latency) {
    return op == Op::read ? LatencyKind::round_trip : LatencyKind::half_round_trip;
  }
  return op == Op::tcp ? LatencyKind::send_call : LatencyKind::list_completion;
}

std::string Test::title() const {
  return std::array{"RDMA Write", "RDMA Read", "RDMA Send", "TCP"}.at(static_cast<std::size_t>(op));
}

std::string Test::description() const {
  return fmt::format("{} {} from the {}", title(), name_of(mode), name_of(initiator));
}

Test default_test(Op op, Mode mode) {
  const bool latency = mode == Mode::latency;
  return {.op = op, .mode = mode, .size = latency ? 2 : 64_KiB, .depth = latency || op == Op::tcp ? 1U : 128U};
}

void validate(const Test& test) {
  if (test.size < 1 || test.size > max_message_size) {
    throw bad_input(fmt::format("a message must have from 1 B to {}, not {}", format_bytes(max_message_size),
                                format_bytes(test.size)));
  }
  if (test.depth < 1 || test.depth > max_depth) {
    throw bad_input(fmt::format("the depth must be from 1 to {}, not {}", max_depth, test.depth));
  }
  if (test.time <= 0s || test.time > 24h || test.warmup > 24h) {
    throw bad_input("a link test must last more than no time, and at most a day");
  }
}

}  // namespace nfsordma::link
