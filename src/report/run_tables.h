#pragma once

#include "analysis/assessment.h"
#include "analysis/baseline.h"
#include "report/document.h"

namespace nfsordma::report {

Table ladder_table(const record::Record& record, const std::vector<analysis::Ladder>& ladders);
Table results_table(const record::Record& record, target::ClientKind client);
// The ratios over a second baseline.
Table ratios_table(const record::Record& record, target::ClientKind client, const record::Side& baseline);
Table cost_table(const record::Record& record, target::ClientKind client);
Table proof_table(const record::Record& record);
Table hosts_table(const record::Record& record);
Table shifts_table(const record::Record& record, const analysis::SinceBaseline& since);

}  // namespace nfsordma::report
