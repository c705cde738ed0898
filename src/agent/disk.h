#pragma once

#include "base/progress.h"
#include "stats/measurement.h"
#include "workload/job.h"

namespace nfsordma::agent {

// A workload on the client's scratch files, run on the server with no NFS in between.
struct DiskTest {
  std::string export_path;
  std::string scratch;  // Within the export.
  std::vector<std::string> files;
  workload::Job job;
  Duration timeout = 60s;

  static void fields(auto& self, auto& field) {
    field("export_path", self.export_path);
    field("scratch", self.scratch);
    field("files", self.files);
    field("job", self.job);
    field("timeout_ns", self.timeout);
  }
};

stats::Measurement run_disk_test(const DiskTest& test, const OnProgress& on_progress);

}  // namespace nfsordma::agent
