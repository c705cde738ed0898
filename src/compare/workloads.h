#pragma once

#include <string>
#include <vector>

#include "fiojob/job_file.h"
#include "record/record.h"

// Workloads by name: PATTERN-SIZE[-depthN][-buffered], create, stat, remove, or a group of them.
namespace nfsordma::compare {

using record::Metric, record::Record, record::Side, record::Trial, record::Workload;

// The names in a group, or else the name itself.
std::vector<std::string> expand_workload(const std::string& name);

// `base` gives the jobs, the file size, the times and the rate.
Workload workload_named(const std::string& name, const workload::Job& base);

Workload workload_of(const fiojob::JobGroup& group);

// The same direct I/O through fio, on a scratch directory's data files. fio cannot start a sequential job in mid-file,
// so such a job loops over half of its file, and the seed says where that half lies. It has no warm-up: fio would count
// the requests that are in flight as one ends. With `whole_file` it loops over all of it, from the start.
fiojob::JobGroup job_group_of(const workload::Job& job, target::ClientKind client, std::uint64_t seed,
                              bool whole_file = false);

}  // namespace nfsordma::compare
