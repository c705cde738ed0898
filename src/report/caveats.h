#pragma once

#include <string>

#include "report/document.h"

namespace nfsordma::report {

// What a reader must know before any result that came from rxe or siw.
Paragraph software_rdma_notice(const std::string& driver, bool emulated);

std::string lossy_fabric_notice(std::uint64_t packets);

}  // namespace nfsordma::report
