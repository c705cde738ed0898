#pragma once

#include "analysis/baseline.h"

// What a run comes to, as an admin would tell a colleague.
namespace nfsordma::report {

// A paragraph for each side and baseline: which is faster through that client, by how much, on what, and at what cost
// in CPU time. With `briefly`, only which is faster and by how much.
std::vector<std::string> answers_for(const record::Record& record, target::ClientKind client, bool briefly = false);

std::string answer_since(const analysis::SinceBaseline& since);

}  // namespace nfsordma::report
