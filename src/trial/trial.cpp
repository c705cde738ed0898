#include "trial/trial.h"

#include "base/socket.h"
#include "doctor/preflight.h"
#include "host/facts.h"
#include "host/placement.h"
#include "target/fault.h"
#include "target/open_target.h"
#include "trial/meter.h"
#include "workload/run.h"

namespace nfsordma::trial {
namespace {

constexpr std::uint64_t slowest_flush_per_second = 10_MiB;

// This host's address on the way to the server. A container can use a volume whose server it has no route to.
std::optional<Address> source_address(const target::OpenTarget& opened) {
  const auto& source = opened.target().source;
  const host::MountOptions options = opened.options().value_or(host::MountOptions());
  const auto server = source ? source->address : Address::parse(options.value("addr").value_or(""));
  return server ? unless(ENETUNREACH, [&] { return source_address_for(*server); }) : std::nullopt;
}

TrialResult measure(const target::Target& target, const workload::Files& files, const workload::Job& job,
                    std::uint64_t order_seed, UsageReaders readers, Heartbeat& heartbeat) {
  target::OpenTarget opened(target, heartbeat);
  // Flushing all that the cache holds shows no progress, and a slow disk can need minutes for it.
  const auto cached = job.buffered && job.writes() ? job.file_size * job.jobs : 0;
  opened.begin("running " + job.title() + ", for " + format_duration(job.time),
               std::chrono::seconds(cached / slowest_flush_per_second));
  const auto local = source_address(opened);
  if (local && !readers.client) {
    readers.client = [counter_source = counters::counter_source_of(host::collect_facts(*local))] {
      return counters::read_usage(counter_source);
    };
  }
  const host::Placement placement =
      host::place_threads(job.jobs, job.cpus, local ? host::node_of_port(*local) : std::nullopt, allowed_cpus());
  run_on(placement.node.value_or(host::NumaNode{}).cpus);
  Meter meter(opened, readers);
  const auto [tally, engine] = workload::run(opened.directory(), files, job, order_seed, meter.hooks(heartbeat));
  TrialResult outcome = meter.outcome(tally, {.direct = !job.buffered}, engine);
  outcome.numa_node = placement.node_number();
  return outcome;
}

std::optional<std::string> version_agreed(target::Target target, const std::optional<std::string>& asked) {
  target.subdirectory.clear();
  target.source->spec.version = asked;
  return run_isolated([&](Heartbeat& heartbeat) {
    return target::OpenTarget(target, heartbeat).options().value_or(host::MountOptions()).version();
  });
}

// As with a mount: NFSv3 may find a path that NFSv4 cannot, and otherwise the first error is the more telling.
std::optional<std::string> newest_native_version(const target::Target& target) {
  try {
    return version_agreed(target, "4.1");
  } catch (const Error& error) {
    if (error.code() == EPROTONOSUPPORT) {
      return version_agreed(target, "3");
    }
    if (error.code() != ENOENT) {
      throw;
    }
    try {
      return version_agreed(target, "3");
    } catch (const Error&) {
      throw error;
    }
  }
}

}  // namespace

std::optional<counters::HostUsage> try_read(const std::function<counters::HostUsage()>& reader) {
  try {
    return reader ? std::optional(reader()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The trial stands without its cost.
  }
}

double TrialResult::timed_share() const {
  const std::uint64_t moved = proof.bytes_read.value_or(0) + proof.bytes_written.value_or(0);
  return moved > measured.bytes ? static_cast<double>(measured.bytes) / static_cast<double>(moved) : 1;
}

double TrialResult::share_of(Duration window) const {
  const double seconds = to_seconds(window) * timed_share();
  return seconds > 0 ? to_seconds(measured.elapsed) / seconds : 1;
}

TrialResult run_trial(const target::Target& target, const workload::Files& files, const workload::Job& job,
                      std::uint64_t order_seed, const OnProgress& on_progress, const UsageReaders& readers) {
  return target::run_in(
      target, [&](Heartbeat& heartbeat) { return measure(target, files, job, order_seed, readers, heartbeat); },
      on_progress);
}

TrialResult run_metadata_trial(const target::Target& target, workload::FileOp op, const workload::Job& job,
                               const OnProgress& on_progress, const UsageReaders& readers) {
  return target::run_in(
      target,
      [&](Heartbeat& heartbeat) {
        target::OpenTarget opened(target, heartbeat);
        opened.begin("working on small files");
        Meter meter(opened, readers);
        const workload::Tally tally = workload::run_metadata(opened.path(), op, job, meter.hooks(heartbeat));
        return meter.outcome(tally, {.calls = tally.measured.operations}, {"system calls"});
      },
      on_progress);
}

void require_connections(const target::Target& target) {
  if (target.client != target::ClientKind::kernel) {
    return;
  }
  const mount::Proof proof = run_isolated([&](Heartbeat& heartbeat) {
    const target::OpenTarget opened(target, heartbeat);
    const counters::MountCounters counters = opened.counters().value_or(counters::MountCounters{});
    return opened.prove({}, counters, counters);
  });
  if (proof.status == mount::ProofStatus::void_) {
    throw cannot_test(proof.reasons.front());
  }
}

target::Target settle(target::Target target) {
  if (target.client == target::ClientKind::kernel) {
    mount::require_mount_privilege();
  } else {
    target::user_space_settings(target);  // Refuses what cannot work before anything is tried.
  }
  doctor::require_path(target.source.value(),
                       target.client == target::ClientKind::kernel ? doctor::Needs::kernel : doctor::Needs::device);
  const bool negotiates = target.client == target::ClientKind::native && !target.source->spec.version;
  target.source->spec.version =
      negotiates ? newest_native_version(target) : version_agreed(target, target.source->spec.version);
  return target;
}

}  // namespace nfsordma::trial
