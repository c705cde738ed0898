#pragma once

#include "analysis/assessment.h"
#include "report/document.h"

// Each is empty if the run has nothing to draw in it.
namespace nfsordma::report {

Charts ladder_charts(const record::Record& record, const std::vector<analysis::Ladder>& ladders);
Charts ratio_charts(const record::Record& record, target::ClientKind client);
Charts block_size_charts(const record::Record& record, target::ClientKind client);
Charts latency_charts(const record::Record& record, target::ClientKind client);
Charts cost_charts(const record::Record& record, target::ClientKind client);

}  // namespace nfsordma::report
