#pragma once

#include <string>

#include "workload/worker.h"

namespace nfsordma::fiojob {

struct Result {
  std::string version;  // "fio-3.33"
  workload::Tally tally;
};

// From --output-format=json+, with lat_percentiles=1 and no group_reporting. All of its jobs count as one.
Result parse_result(std::string_view output);

}  // namespace nfsordma::fiojob
