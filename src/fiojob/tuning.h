#pragma once

#include "fiojob/job_file.h"

namespace nfsordma::fiojob {

// What the user's --size, --time and --rate make of a job.
struct Caps {
  std::optional<std::uint64_t> space;
  std::optional<Duration> time;
  std::optional<std::uint64_t> rate;
};

void apply_caps(JobFile& job, const Caps& caps);

// Each way in which it measures something else than its author may think, as a sentence.
std::vector<std::string> doubts_about(const JobGroup& group);

}  // namespace nfsordma::fiojob
