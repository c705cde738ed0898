#pragma once

#include "fiojob/job_file.h"

namespace nfsordma::fiojob {

// For fio, a job with no size, or with a percentage, takes it from a file that is already there. Ours are new. So such
// a job gets its sizes in bytes: from a section that gives the same files a size, or else from `assumed`.
void settle_sizes(std::vector<Section>& sections, std::uint64_t assumed);

}  // namespace nfsordma::fiojob
