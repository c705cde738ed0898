#pragma once

#include <functional>

#include "base/progress.h"
#include "compare/plan.h"

namespace nfsordma::compare {

// Called once nothing but a fault can stop the run, and again after every trial. Returns the directory.
using SaveRecord = std::function<std::string(const Record&)>;

// Throws, with nothing saved and nothing left behind, if the experiment cannot begin. Once it has, a fault or an
// interrupt ends it early, and the record says so.
Record run_experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
                      const SaveRecord& save);

}  // namespace nfsordma::compare
