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
  session.begin("running " + job.title(), std::chrono::seconds(cached / slowest_flush_per_second));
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

}  // namespace

Outcome run_trial(const Place& place, const workload::Files& files, const workload::Job& job, std::uint64_t order_seed,
                  const OnProgress& on_progress) {
  return run_isolated([&](Pulse& pulse) { return measure(place, files, job, order_seed, pulse); }, on_progress);
}

Place settle(Place place) {
  mount::require_mount_privilege();
  doctor::require_listener(place.target.value());
  Place top = place;
  top.subfolder.clear();
  place.target->spec.version = run_isolated(
      [&](Pulse& pulse) { return Session(top, pulse).options().value_or(host::MountOptions()).version(); });
  return place;
}

}  // namespace nfsordma::trial
