#pragma once

#include "accept/check.h"
#include "host/nfs.h"

namespace nfsordma::accept {

// Gives one result for each check, from a private mount with that transport and NFS version.
using RunOver = std::function<std::vector<CheckResult>(const std::vector<Check>&, Transport, const std::string&)>;

// Runs each check that has failed again, and adds to its result who is at fault, or why that cannot be told.
void find_culprits(std::vector<CheckResult>& results, const std::vector<Check>& checks, const std::string& version,
                   const RunOver& run_over);

}  // namespace nfsordma::accept
