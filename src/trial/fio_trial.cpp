#include "trial/fio_trial.h"

#include "fiojob/result.h"
#include "nfs/status.h"
#include "target/fault.h"
#include "trial/fio_run.h"
#include "trial/meter.h"

namespace nfsordma::trial {
namespace {

constexpr Duration slowest_start = 30s;

// The parent hears from us only while calls go out, or for as long as the job is meant to run.
std::string see_through(FioRun& fio, target::OpenTarget& opened, Heartbeat& heartbeat, const fiojob::JobGroup& group,
                        bool has_own_deadlines) {
  const Clock::time_point start = Clock::now();
  const Duration expected = group.time().value_or(0s);
  for (std::uint64_t calls = 0; true;) {
    if (auto output = fio.wait(1s, Exit::failed)) {
      return *output;
    }
    const Duration elapsed = Clock::now() - start;
    const std::uint64_t now = opened.counters().value_or(counters::MountCounters{}).all_operations().calls;
    if (std::exchange(calls, now) != now || elapsed < expected || has_own_deadlines) {
      heartbeat.advance(expected > 0s ? std::min(to_seconds(elapsed) / to_seconds(expected), 1.0) : 0);
    }
  }
}

fiojob::JobGroup through_kernel(fiojob::JobGroup group) {
  for (fiojob::Section& section : group.sections) {
    if (section.value("ioengine") == fiojob::our_engine) {
      section.set("ioengine", "psync");
    }
  }
  return group;
}

}  // namespace

void rehearse(const fiojob::JobGroup& group) {
  fio_version("--job");
  if (group.uses_our_engine()) {
    find_fio_engine();
  }
  if (!FioRun({"--parse-only", "-"}, job_text(through_kernel(group)), [] {}).wait(slowest_start, Exit::bad_input)) {
    throw cannot_test("fio did not read the job within " + format_duration(slowest_start));
  }
}

void lay_out_for_fio(const target::Target& target, const fiojob::JobGroup& group, const OnProgress& on_progress) {
  target::run_in(
      target,
      [&](Heartbeat& heartbeat) {
        target::OpenTarget opened(target, heartbeat);
        opened.begin("laying out the files of " + group.name(), nfs::grace_period);
        const fiojob::JobGroup plain = through_kernel(group);
        const fiojob::Options options{
            {"create_only", "1"}, {"create_on_open", "0"}, {"overwrite", "1"}, {"fallocate", "none"}};
        FioRun fio({"--output-format=terse", "-"}, job_text(plain, options), entering(opened, plain));
        see_through(fio, opened, heartbeat, group, false);
      },
      on_progress);
}

TrialResult run_fio_trial(const target::Target& target, const fiojob::JobGroup& group, const OnProgress& on_progress,
                          const UsageReaders& readers) {
  const bool is_ours = group.uses_our_engine();
  const std::string job = job_text_for(target, group);
  return target::run_in(
      target,
      [&](Heartbeat& heartbeat) {
        target::OpenTarget opened(target, heartbeat);
        opened.begin("running fio's " + group.name());
        Meter meter(opened, readers);
        meter.start();
        FioRun fio({"--output-format=json+", "-"}, job, entering(opened, group));
        const std::string output = see_through(fio, opened, heartbeat, group, is_ours);
        meter.stop();
        if (is_ours) {
          meter.replace_counters(fio.engine_counters());
        }
        const fiojob::Result result = fiojob::parse_result(output);
        return meter.outcome(result.tally, {.direct = group.is_direct(), .whole = false}, {result.version});
      },
      on_progress);
}

}  // namespace nfsordma::trial
