#pragma once

#include <optional>
#include <string>

#include "base/progress.h"
#include "counters/host_usage.h"
#include "engine/engine.h"
#include "mount/proof.h"
#include "stats/measurement.h"
#include "target/target.h"
#include "workload/job.h"
#include "workload/metadata.h"

// One workload through one client, in a child that can be abandoned, with its proof. `io` runs one, `compare` many.
namespace nfsordma::trial {

// What a trial says that it is doing, if it goes on well past its time.
inline constexpr const char* draining_activity = "waiting for the requests in flight";

// The RPCs of the timed part. Only the kernel's client times them, or shares its connections.
struct RpcStats {
  std::uint64_t count = 0;
  std::optional<Duration> queued;  // Sums over all of them.
  std::optional<Duration> round_trip;
  std::uint64_t foreign = 0;         // Other calls on the same connections.
  std::optional<double> send_queue;  // Over TCP, how many calls were waiting for the socket as one was sent.

  static void fields(auto& self, auto& field) {
    field("count", self.count);
    field("queued_ns", self.queued);
    field("round_trip_ns", self.round_trip);
    field("foreign", self.foreign);
    field.added("send_queue", self.send_queue);
  }
};

// What other programs sent over the mount's connections during the timed part.
struct OtherLoad {
  std::uint64_t bytes = 0;  // Read and written on the same mount.
  std::uint64_t calls = 0;  // Its calls that move no data, and all calls of the mounts that share its connections.

  static void fields(auto& self, auto& field) {
    field("bytes", self.bytes);
    field("calls", self.calls);
  }
};

// How to read each host. Either may be empty; on NFS a trial of I/O then reads this host by itself.
struct UsageReaders {
  std::function<counters::HostUsage()> client;
  std::function<counters::HostUsage()> server;
  std::function<std::vector<counters::Process>()> client_threads;
  std::function<std::vector<counters::Process>()> server_threads;
};

// Nothing if the reader is empty, or fails.
template <class Sample>
std::optional<Sample> try_read(const std::function<Sample()>& reader) {
  try {
    return reader ? std::optional(reader()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The trial stands without its cost.
  }
}

struct TrialResult {
  target::ClientKind client = target::ClientKind::kernel;
  engine::Description engine;
  std::optional<std::string> mount_options;  // As the kernel applied them, timeouts included.
  std::uint64_t bytes_written = 0;
  stats::Measurement measured;
  std::optional<stats::Measurement> reads;  // These two only for a fio job that has both.
  std::optional<stats::Measurement> writes;
  mount::Proof proof;
  std::optional<RpcStats> calls;
  std::optional<OtherLoad> others;  // Only on a mount of the host's.
  std::optional<counters::HostUsage> client_usage;
  std::optional<counters::HostUsage> server_usage;
  std::optional<counters::CpuUse> client_cpus;
  std::optional<counters::CpuUse> server_cpus;
  std::optional<unsigned> numa_node;  // That its jobs were kept to.

  bool is_proved() const { return proof.status == mount::ProofStatus::proved; }
  bool is_void() const { return proof.status == mount::ProofStatus::void_; }
  // Where more was moved between the readings than was timed, the timed part gets this share of the cost.
  double timed_share() const;
  // How much of the time between two readings the load ran for.
  double share_of(Duration window) const;

  static void fields(auto& self, auto& field) {
    field("client", self.client);
    field.derived("transport", self.proof.transport);
    field.inlined(self.engine);
    field("mount_options", self.mount_options);
    field("proof", self.proof);
    field("written_bytes", self.bytes_written);
    field.added("rpc", self.calls);
    field.added("other_load", self.others);
    field.added("client_usage", self.client_usage);
    field.added("server_usage", self.server_usage);
    field.added("client_cpus", self.client_cpus);
    field.added("server_cpus", self.server_cpus);
    field.added("numa_node", self.numa_node);
    field.added("reads", self.reads);
    field.added("writes", self.writes);
    field.inlined(self.measured);
  }
};

// A workload on the server's own storage.
struct DiskMeasurement {
  stats::Measurement measured;
  // Whether it went through the page cache, because the file system has no direct I/O. The first release does not say.
  std::optional<bool> is_buffered;

  static void fields(auto& self, auto& field) {
    field.inlined(self.measured);
    field.added("buffered", self.is_buffered);
  }
};

TrialResult run_trial(const target::Target& target, const workload::Files& files, const workload::Job& job,
                      std::uint64_t order_seed, const OnProgress& on_progress, const UsageReaders& readers = {});

// Only through the kernel's client, in a directory of our own.
TrialResult run_metadata_trial(const target::Target& target, workload::FileOp op, const workload::Job& job,
                               const OnProgress& on_progress, const UsageReaders& readers);

}  // namespace nfsordma::trial
