#pragma once

#include "analysis/scaling.h"
#include "report/document.h"

namespace nfsordma::report {

// Of a run with --hosts: how the total grows and who lags, and what each host got.
void add_growth(Document& document, const record::Record& record, const std::vector<analysis::Scaling>& all);
void add_shares(Document& document, const record::Record& record, const std::vector<analysis::Scaling>& all);

// A row for each of its hosts.
Table load_hosts_table(const record::Record& record);

}  // namespace nfsordma::report
