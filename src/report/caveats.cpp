#include "report/caveats.h"

#include <fmt/core.h>

namespace nfsordma::report {

Paragraph software_rdma_notice(const std::string& driver, bool emulated) {
  return {fmt::format("Software RDMA ({}){}: these figures show that RDMA works, not how fast hardware is. "
                      "The CPU does the card's work here, so TCP usually wins.",
                      driver, emulated ? " under emulation" : ""),
          Paragraph::Tone::notice};
}

}  // namespace nfsordma::report
