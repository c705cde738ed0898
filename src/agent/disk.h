#pragma once

#include "agent/protocol.h"
#include "base/progress.h"
#include "stats/measurement.h"

namespace nfsordma::agent {

stats::Measurement run_disk_test(const DiskTest& test, const OnProgress& on_progress);

}  // namespace nfsordma::agent
