#pragma once

#include "remote/fan_out.h"
#include "report/document.h"

namespace nfsordma::report {

// A row for each host, and then the findings. With `all`, passes and unknowns too.
Document describe_hosts(const remote::HostResults& results, bool all);

}  // namespace nfsordma::report
