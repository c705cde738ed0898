#pragma once

#include "base/progress.h"
#include "host/facts.h"
#include "host/mount_options.h"
#include "trial/trial.h"

// The `io` command: a single trial, from choosing the files to removing them.
namespace nfsordma::trial {

struct IoRequest {
  target::Target target;  // Its path may be a directory, a file or a block device.
  workload::Job job;
  bool size_given = false;  // If not, an existing file is used whole.
  bool overwrite = false;   // Whether an existing file may be written to.
};

struct IoResult {
  std::string target;
  workload::Job job;
  TrialResult outcome;
  std::optional<host::HostFacts> host;  // With the port that leads to the server. Only on NFS.

  static void fields(auto& self, auto& field) {
    field("target", self.target);
    field.inlined(self.job);
    field("client_host", self.host);
    field.inlined(self.outcome);
  }
};

IoResult run_io(IoRequest request, const Observer& observer);

// This host, with the port that leads to a mount's server.
std::optional<host::HostFacts> facts_behind(const host::MountOptions& options);

struct ExistingFile {
  std::uint64_t size = 0;
  std::vector<std::string> notes;
};

// Of a regular file in the directory of an export. It is only looked at.
ExistingFile inspect_on_export(const target::Target& target, const std::string& name);

}  // namespace nfsordma::trial
