#pragma once

#include <string>

#include "workload/run.h"

namespace nfsordma::workload {

enum class FileOp { create, stat, remove };

// One call at a time on small files, through the kernel, in a directory that it leaves as it found it. A file holds
// `job.block_size` bytes, and all of them at most `job.file_size`. Creating one includes writing and closing it.
Tally run_metadata(const std::string& directory, FileOp op, const Job& job, const Hooks& hooks);

}  // namespace nfsordma::workload
