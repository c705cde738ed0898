#pragma once

#include "base/process.h"
#include "fiojob/job_file.h"
#include "target/open_target.h"

// Starting fio, for a trial on this host or for one that another host drives.
namespace nfsordma::trial {

// One fio process, with its job, if it has one, on standard input.
class FioRun {
 public:
  FioRun(const std::vector<std::string>& options, const std::string& job, const std::function<void()>& prepare);

  // Returns what it printed, once it has ended.
  std::optional<std::string> wait(Duration time, Exit on_failure);
  void kill() { child_->kill(); }

  // Whether a job of our engine is about to send its first request, or has.
  bool engine_has_begun() const;
  // Of our engine's jobs together.
  counters::MountCounters engine_counters() const;

 private:
  Capture job_;
  Capture output_;
  Capture errors_;
  Capture counters_;
  std::optional<Child> child_;
};

// With a plain engine in place of ours.
fiojob::JobGroup through_kernel(fiojob::JobGroup group);

// With the options that every run of ours has.
std::string job_text(const fiojob::JobGroup& group, const fiojob::Options& more = {});

// The same, and for our engine those that lead it to the target.
std::string job_text_for(const target::Target& target, const fiojob::JobGroup& group);

// Prepares a FioRun to work in the target's directory.
std::function<void()> entering(const target::OpenTarget& opened, const fiojob::JobGroup& group);

// "fio-3.33". `purpose` completes "... needs fio".
std::string fio_version(const std::string& purpose);

// Beside this program, in the build tree or an installed one, so that either can be moved.
std::string find_fio_engine();

}  // namespace nfsordma::trial
