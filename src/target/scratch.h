#pragma once

#include <functional>

#include "base/progress.h"
#include "target/cleanup.h"
#include "workload/job.h"

namespace nfsordma::target {

struct ScratchPlan {
  unsigned files = 1;
  std::uint64_t file_size = 0;
  bool buffered = false;          // For a file system that has no direct I/O.
  std::uint64_t other_space = 0;  // For `work_directory`.
  std::optional<std::uint64_t> rate;
  std::optional<std::string> directory;  // Instead of a name drawn here.
  std::vector<std::string> siblings;     // The directories of the same run's other hosts.

  bool has_work_directory() const { return other_space > 0; }
};

// A directory that we made, and the files that we laid out in it.
struct Scratch {
  std::string directory;  // A name inside the target.
  workload::Files files;
};

// Throws unless that many hosts can each lay out such files.
void require_space(const Target& target, const ScratchPlan& plan, std::size_t hosts);

// Makes a fresh directory in the target, lays out the files, and calls `use`. Whatever happens then, it removes exactly
// what it made, or warns of what remains.
void with_scratch(const Target& target, const ScratchPlan& plan, const Observer& observer,
                  const std::function<void(const Scratch&)>& use);

}  // namespace nfsordma::target
