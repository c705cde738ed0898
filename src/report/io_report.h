#pragma once

#include "report/document.h"
#include "trial/io.h"

namespace nfsordma::report {

Document describe_io(const trial::IoResult& result);

}  // namespace nfsordma::report
