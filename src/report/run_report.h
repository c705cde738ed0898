#pragma once

#include "compare/record.h"
#include "report/document.h"

namespace nfsordma::report {

// From the record alone, so a saved run reads the same anywhere.
Document describe_run(const compare::Record& record);

}  // namespace nfsordma::report
