#pragma once

#include <string>

#include "report/document.h"

namespace nfsordma::report {

// What a reader must know before any figure that came from rxe or siw.
Paragraph software_rdma_notice(const std::string& driver, bool emulated);

}  // namespace nfsordma::report
