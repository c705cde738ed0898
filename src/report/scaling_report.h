#pragma once

#include "analysis/scaling.h"
#include "report/document.h"

namespace nfsordma::report {

// The growth, the shares and the stragglers of a run with --hosts.
void add_scaling(Document& document, const record::Record& record, const std::vector<analysis::Scaling>& all);

// A row for each of its hosts.
Table load_hosts_table(const record::Record& record);

}  // namespace nfsordma::report
