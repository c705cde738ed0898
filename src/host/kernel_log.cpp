#include "host/kernel_log.h"

#include <sys/klog.h>

#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

bool is_from_rpcrdma(std::string_view line) { return mentions(line, {"rpcrdma", "svcrdma", "xprtrdma"}); }

std::string ask_kernel_for_log() {
  constexpr int read_all = 3;  // Both from syslog(2).
  constexpr int size_of_buffer = 10;
  const char* action = "read the kernel's log";
  std::string log(static_cast<std::size_t>(check(::klogctl(size_of_buffer, nullptr, 0), action)), '\0');
  log.resize(static_cast<std::size_t>(check(::klogctl(read_all, log.data(), static_cast<int>(log.size())), action)));
  std::string kept;
  for (const std::string_view line : split(log, '\n')) {
    if (is_from_rpcrdma(line) || event_in(line)) {
      kept += fmt::format("{}\n", line.substr(line.find('>') + 1));
    }
  }
  return kept;
}

}  // namespace

std::optional<LogEvent> event_in(std::string_view line) {
  if (mentions(line, {"DMAR: [DMA", "IO_PAGE_FAULT"})) {
    return LogEvent::dma_fault;
  }
  if (!is_from_rpcrdma(line) &&
      !mentions(line, {"mlx5", "mlx4", "bnxt_", "irdma", " ice ", "i40e", "cxgb4", "qed", "hfi1", "infiniband "})) {
    return std::nullopt;
  }
  const std::string text = lower_case(line);
  // In the words of mlx5, mlx4, bnxt, ice, irdma, cxgb4 and qed. mlx5 logs its firmware's version whenever it starts.
  if (mentions(text, {"recovery succeeded", "recovery flow succeeded", "firmware version:",
                      "restart_one was ended, ret=0", "firmware reset completed", "reset successful"})) {
    return LogEvent::firmware_recovered;
  }
  if (mentions(text,
               {"health compromised", "irisc not responding", "firmware internal error", "fatal error",
                "health recovery failed", "recovery flow aborted", "fail to reset hca", "internal error detected",
                "firmware fatal", "fw stall detected", "firmware recovery mode", "firmware reports adapter error"})) {
    return LogEvent::firmware_hung;
  }
  if (mentions(text, {"leak of a command resource", "go bit not cleared", "timedout (", "hmc error",
                      "requesting a reset", "mfw failed to respond"})) {
    return LogEvent::firmware_late;
  }
  // Every request after the first failure is flushed, and so is each one at a normal disconnect.
  if (mentions(text, {"error cqe", "operation error", "protection error", "remote access error",
                      "invalid request error", "retry counter exceeded"})) {
    return LogEvent::failed_completion;
  }
  return std::nullopt;
}

std::vector<Line> read_kernel_log(const Tree& tree) {
  const std::string log = tree.ask("kernel-log", ask_kernel_for_log);
  return transformed(split(log, '\n'), [](std::string_view line) { return Line{"dmesg", 0, std::string(line)}; });
}

}  // namespace nfsordma::host
