#pragma once

#include "compare/plan.h"

namespace nfsordma::compare {

// A job file that runs the plan's workloads one after another, through the kernel's client, with no nfsordma.
std::string fio_equivalent(const Plan& plan);

}  // namespace nfsordma::compare
