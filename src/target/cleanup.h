#pragma once

#include "base/progress.h"
#include "target/scratch_lock.h"
#include "target/target.h"

namespace nfsordma::target {

// In a scratch directory, for files whose names we do not choose. Only the kernel's client can empty it.
inline constexpr const char* work_directory = "nfsordma-work";

std::string data_file_name(unsigned index);

// Tells a target from another of the same name: a mount point with nothing on it, or another server.
std::string identify(const Target& target);

// Removes what the lock names, or warns of what remains. Returns whether the directory is gone.
bool remove_scratch(Target target, ScratchLock& lock, const Observer& observer);

// The same for each directory there that an earlier run of this user on this host has left.
void remove_abandoned_scratch(const Target& target, const Observer& observer);

}  // namespace nfsordma::target
