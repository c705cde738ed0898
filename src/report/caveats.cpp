#include "report/caveats.h"

#include <fmt/core.h>

#include "base/text.h"

namespace nfsordma::report {

Paragraph software_rdma_notice(const std::string& driver, bool emulated) {
  return {fmt::format("Software RDMA ({}){}: these results show that RDMA works, not how fast hardware is. "
                      "The CPU does the card's work here, so TCP usually wins.",
                      driver, emulated ? " under emulation" : ""),
          Paragraph::Tone::notice};
}

std::string lossy_fabric_notice(std::uint64_t packets) {
  return "The fabric lost or repeated " + count_of(packets, "packet") + ", and the results include the cost of that.";
}

}  // namespace nfsordma::report
