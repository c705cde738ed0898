#pragma once

#include "fiojob/job_file.h"

// Both throw one error that lists all that keeps the job from running, each with its line. A job that they return does
// all its I/O in the directory in which fio runs, and runs no command.
namespace nfsordma::fiojob {

// For each job that gives none.
inline constexpr std::uint64_t default_size = 1_GiB;

// "-" is standard input.
JobFile read_job_file(const std::string& path, std::uint64_t assumed_size = default_size);

// "fio", "--name=a", ...
JobFile read_job_command(const std::vector<std::string>& command, std::uint64_t assumed_size = default_size);

}  // namespace nfsordma::fiojob
