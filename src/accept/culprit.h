#pragma once

#include "accept/check.h"
#include "host/nfs.h"

namespace nfsordma::accept {

// Gives one result for each check, from a private mount that differs in nothing but the transport.
using RunOver = std::function<std::vector<CheckResult>(const std::vector<Check>&, Transport)>;

// Runs each check that has failed again, and adds to its result who is at fault, or why that cannot be told.
void find_culprits(std::vector<CheckResult>& results, const std::vector<Check>& checks, const RunOver& run_over);

}  // namespace nfsordma::accept
