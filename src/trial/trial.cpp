#include "trial/trial.h"

#include "doctor/preflight.h"
#include "trial/session.h"
#include "workload/run.h"

namespace nfsordma::trial {
namespace {

constexpr std::uint64_t slowest_flush_per_second = 10_MiB;

mount::Proof without_counters(const Place& place) {
  if (place.expected || place.target) {
    return {.status = mount::ProofStatus::void_, .reasons = {"it did not run on NFS"}};
  }
  return {.status = mount::ProofStatus::unknown, .reasons = {"this is not NFS, so there is no transport to prove"}};
}

Outcome measure(const Place& place, const workload::Files& files, const workload::Job& job, std::uint64_t order_seed,
                Pulse& pulse) {
  Session session(place, pulse);
  // Flushing all that the cache holds shows no progress, and a slow disk can need minutes for it.
  const auto cached = job.buffered && job.writes() ? job.file_size * job.jobs : 0;
  session.begin("running " + job.title() + ", for " + format_duration(job.time),
                std::chrono::seconds(cached / slowest_flush_per_second));
  std::optional<host::MountCounters> before;
  std::optional<host::MountCounters> after;
  auto [tally, engine] = workload::run(session.folder(), files, job, order_seed,
                                       {.on_progress = [&](double done) { pulse.advance(done); },
                                        .before_timing = [&] { before = session.counters(); },
                                        .after_timing = [&] { after = session.counters(); }});
  const mount::Claim claim{
      .bytes_read = tally.bytes_read(), .bytes_written = tally.bytes_written, .direct = !job.buffered};
  const auto options = session.options();
  if (after && after->operation("READ_PLUS").calls > 0) {
    engine.notes.emplace_back(
        "This kernel reads with READ_PLUS on NFS 4.2 over TCP, and with READ over RDMA. To compare like with like, add "
        "--vers 4.1.");
  }
  return {.client = place.client,
          .engine = engine,
          .mount_options = options ? std::optional(options->text()) : std::nullopt,
          .bytes_written = tally.bytes_written,
          .measured = tally.measured,
          .proof = before && after ? session.prove(claim, *before, *after) : without_counters(place)};
}

std::optional<std::string> version_agreed(Place place, const std::optional<std::string>& asked) {
  place.subfolder.clear();
  place.target->spec.version = asked;
  return run_isolated(
      [&](Pulse& pulse) { return Session(place, pulse).options().value_or(host::MountOptions()).version(); });
}

// As with a mount: NFSv3 may find a path that NFSv4 cannot, and otherwise the first error is the more telling.
std::optional<std::string> newest_native_version(const Place& place) {
  try {
    return version_agreed(place, "4.1");
  } catch (const Error& error) {
    if (error.code() == EPROTONOSUPPORT) {
      return version_agreed(place, "3");
    }
    if (error.code() != ENOENT) {
      throw;
    }
    try {
      return version_agreed(place, "3");
    } catch (const Error&) {
      throw error;
    }
  }
}

}  // namespace

Outcome run_trial(const Place& place, const workload::Files& files, const workload::Job& job, std::uint64_t order_seed,
                  const OnProgress& on_progress) {
  return run_isolated([&](Pulse& pulse) { return measure(place, files, job, order_seed, pulse); }, on_progress);
}

Place settle(Place place) {
  if (place.client == Client::kernel) {
    mount::require_mount_privilege();
  } else {
    user_space_settings(place);  // Refuses what cannot work before anything is tried.
  }
  doctor::require_path(place.target.value(),
                       place.client == Client::kernel ? doctor::Needs::kernel : doctor::Needs::device);
  const bool negotiates = place.client == Client::native && !place.target->spec.version;
  place.target->spec.version =
      negotiates ? newest_native_version(place) : version_agreed(place, place.target->spec.version);
  return place;
}

}  // namespace nfsordma::trial
