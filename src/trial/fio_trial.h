#pragma once

#include "fiojob/job_file.h"
#include "trial/trial.h"

// An admin's job, through real fio. The target is a directory of our own, on a private mount.
namespace nfsordma::trial {

// Throws unless fio is installed and takes the job. It touches no file.
void rehearse(const fiojob::JobGroup& group);

// Fills its files with data, so that no trial pays for that, and none reads holes.
void lay_out_for_fio(const target::Target& target, const fiojob::JobGroup& group, const OnProgress& on_progress);

// fio's output and the job's logs go into the directory `keep_in`, if there is one.
TrialResult run_fio_trial(const target::Target& target, const fiojob::JobGroup& group, const OnProgress& on_progress,
                          const UsageReaders& readers, const std::string& keep_in = {});

void keep_fio_output(const std::string& directory, std::string_view output);

}  // namespace nfsordma::trial
