#pragma once

#include "link/test.h"
#include "report/document.h"

namespace nfsordma::report {

// A table for the bandwidth tests and one for the latency tests, where there are any.
std::vector<Block> link_tables(const std::vector<link::Result>& results);

Document describe_link(const std::string& host, const std::vector<link::Result>& results, bool emulated);

}  // namespace nfsordma::report
