#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "host/tree.h"

namespace nfsordma::host {

enum class LogEvent { firmware_hung, firmware_late, firmware_recovered, failed_completion, dma_fault };

// What a line says of an RDMA card, if anything.
std::optional<LogEvent> event_in(std::string_view line);

// Only the lines about NFS over RDMA, and those with an event.
std::vector<Line> read_kernel_log(const Tree& tree);

}  // namespace nfsordma::host
