#pragma once

#include "base/progress.h"
#include "remote/protocol.h"
#include "stats/measurement.h"

namespace nfsordma::agent {

stats::Measurement run_disk_test(const remote::DiskTest& test, const OnProgress& on_progress);

}  // namespace nfsordma::agent
