#pragma once

#include <optional>
#include <string>

#include "base/progress.h"
#include "engine/engine.h"
#include "mount/proof.h"
#include "stats/measurement.h"
#include "trial/place.h"
#include "workload/job.h"

// One workload through one client, in a child that can be abandoned, with its proof. `io` runs one, `compare` many.
namespace nfsordma::trial {

struct Outcome {
  Client client = Client::kernel;
  engine::Description engine;
  std::optional<std::string> mount_options;  // As the kernel applied them, timeouts included.
  std::uint64_t bytes_written = 0;
  stats::Measurement measured;
  mount::Proof proof;

  bool is_proved() const { return proof.status == mount::ProofStatus::proved; }
  bool is_void() const { return proof.status == mount::ProofStatus::void_; }

  static void fields(auto& self, auto& field) {
    field("client", self.client);
    field.derived("transport", self.proof.transport);
    field.inlined(self.engine);
    field("mount_options", self.mount_options);
    field("proof", self.proof);
    field("written_bytes", self.bytes_written);
    field.inlined(self.measured);
  }
};

Outcome run_trial(const Place& place, const workload::Files& files, const workload::Job& job, std::uint64_t order_seed,
                  const OnProgress& on_progress);

// Checks that an export's place can be opened, and returns it with the NFS version that the server agreed to, so that
// no later step can get another. Throws the cause and the fix.
Place settle(Place place);

}  // namespace nfsordma::trial
