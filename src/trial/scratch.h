#pragma once

#include <functional>

#include "base/progress.h"
#include "trial/place.h"
#include "workload/job.h"

namespace nfsordma::trial {

inline constexpr const char* scratch_prefix = "nfsordma-scratch-";
inline constexpr const char* work_folder = "work";

struct ScratchPlan {
  unsigned files = 1;
  std::uint64_t file_size = 0;
  bool buffered = false;          // For a file system that has no direct I/O.
  std::uint64_t other_space = 0;  // That must be free too.
  std::optional<std::uint64_t> rate;
};

// A folder that we made, and the files that we laid out in it.
struct Scratch {
  std::string folder;  // A name inside the place.
  workload::Files files;
};

// Makes a fresh folder in the place, lays out the files, and calls `use`. Whatever happens then, it removes exactly
// what it made, or warns of what remains.
void with_scratch(const Place& place, const ScratchPlan& plan, const Observer& observer,
                  const std::function<void(const Scratch&)>& use);

// Makes `work_folder` in a scratch folder, for files whose names we do not choose, and removes it with all that it
// holds. Only through the kernel's client.
void with_work_folder(const Place& scratch, const Observer& observer, const std::function<void()>& use);

}  // namespace nfsordma::trial
