#include "trial/fio_trial.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <cstdlib>

#include <fmt/core.h>

#include "base/files.h"
#include "base/process.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/result.h"
#include "host/system.h"
#include "nfs/status.h"
#include "nfs/url.h"
#include "trial/fault.h"
#include "trial/meter.h"

namespace nfsordma::trial {
namespace {

using Options = std::vector<std::pair<std::string, std::string>>;

constexpr Duration slowest_start = 30s;

// Threads, so that no job outlives fio itself.
Options own_options() {
  return {{"thread", "1"}, {"lat_percentiles", "1"}, {"disk_util", "0"}, {"verify_state_save", "0"}};
}

Options engine_options(const Place& place) {
  Place native = place;
  native.client = Client::native;
  auto& version = native.target->spec.version;
  version = version == "4.2" ? "4.1" : version;
  nfs::Settings settings = user_space_settings(native);
  settings.name.path = normal_path(settings.name.path + "/" + place.subfolder);
  return {{"ioengine", "external:" + find_fio_engine()},
          {"nfs_url", nfs::url_of(settings)},
          {"nfs_proto", name_of(settings.transport)},
          {"nfs_connections", std::to_string(settings.connections)}};
}

// One run of fio, with its job on standard input.
class FioRun {
 public:
  FioRun(const std::string& job, const std::string& mode, const std::function<void()>& prepare) {
    check(::pwrite(job_.descriptor(), job.data(), job.size(), 0), "pass the job to fio");
    const auto in_child = [&] {
      check(::fcntl(counters_.descriptor(), F_SETFD, 0), "pass a file to fio");
      // NOLINTNEXTLINE(concurrency-mt-unsafe): the child has one thread.
      ::setenv(host::counters_variable, std::to_string(counters_.descriptor()).c_str(), 1);
      prepare();
    };
    child_.emplace(std::vector<std::string>{"fio", "--eta=never", mode, "-"},
                   Streams{job_.descriptor(), output_.descriptor(), errors_.descriptor()}, in_child);
  }

  // Returns what it printed, once it has ended.
  std::optional<std::string> wait(Duration time, Exit on_failure) {
    const auto status = child_->wait(Deadline(time));
    if (status && *status != 0) {
      const std::string said = errors_.text() + " " + std::string(split_once(output_.text(), '{').first);
      throw Error(on_failure,
                  fmt::format("fio failed: {}", trim(said).empty() ? fmt::format("exit status {}", *status)
                                                                   : std::string(trim(said).substr(0, 600))));
    }
    return status ? std::optional(output_.whole()) : std::nullopt;
  }

  // Of our engine's jobs together.
  host::MountCounters engine_counters() const {
    host::MountCounters sum;
    const std::string lines = counters_.whole();
    for (const std::string_view line : split(lines, '\n')) {
      if (!line.empty()) {
        const auto counters = decode<host::MountCounters>(parse_json(line));
        (sum += counters).options = counters.options;
      }
    }
    return sum;
  }

 private:
  Capture job_;
  Capture output_;
  Capture errors_;
  Capture counters_;
  std::optional<Child> child_;
};

// The parent hears from us only while calls go out, or for as long as the job is meant to run.
std::string see_through(FioRun& fio, Session& session, Pulse& pulse, const fiojob::Phase& phase,
                        bool has_own_deadlines) {
  const Clock::time_point start = Clock::now();
  const Duration expected = phase.time().value_or(0s);
  for (std::uint64_t calls = 0; true;) {
    if (auto output = fio.wait(1s, Exit::failed)) {
      return *output;
    }
    const Duration elapsed = Clock::now() - start;
    const std::uint64_t now = session.counters().value_or(host::MountCounters{}).all_operations().calls;
    if (std::exchange(calls, now) != now || elapsed < expected || has_own_deadlines) {
      pulse.advance(expected > 0s ? std::min(to_seconds(elapsed) / to_seconds(expected), 1.0) : 0);
    }
  }
}

// Our engine is told the user, and needs our own right to a reserved port.
std::function<void()> entering(const Session& session, const fiojob::Phase& phase, bool as_user) {
  // Should fio read a size otherwise than we did, it still cannot fill the export. The rest is for its own output.
  const rlim_t largest = fiojob::JobFile{{phase}}.space() + 256_MiB;
  return [&session, largest, as_user] {
    check(::chdir(session.path().c_str()), "enter", session.place().text());
    const rlimit limit{largest, largest};
    ::setrlimit(RLIMIT_FSIZE, &limit);  // It fails only if the limit is lower already.
    if (as_user) {
      become(session.place().identity);
    }
  };
}

fiojob::Phase through_kernel(fiojob::Phase phase) {
  for (fiojob::Section& section : phase.sections) {
    if (section.value("ioengine") == fiojob::our_engine) {
      section.set("ioengine", "psync");
    }
  }
  return phase;
}

}  // namespace

void rehearse(const fiojob::Phase& phase) {
  if (!find_program("fio")) {
    throw cannot_test("--job needs fio, which is not installed",
                      "Run: " + host::read_distribution({}).install_command(host::Package::fio));
  }
  if (phase.uses_our_engine()) {
    find_fio_engine();
  }
  if (!FioRun(through_kernel(phase).text(own_options()), "--parse-only", [] {}).wait(slowest_start, Exit::bad_input)) {
    throw cannot_test("fio did not read the job within " + format_duration(slowest_start));
  }
}

void lay_out_for_fio(const Place& place, const fiojob::Phase& phase, const OnProgress& on_progress) {
  run_in(
      place,
      [&](Pulse& pulse) {
        Session session(place, pulse);
        session.begin("laying out the files of " + phase.name(), nfs::grace_period);
        Options options = own_options();
        append(options, {{"create_only", "1"}, {"create_on_open", "0"}, {"overwrite", "1"}, {"fallocate", "none"}});
        FioRun fio(through_kernel(phase).text(options), "--output-format=terse", entering(session, phase, true));
        see_through(fio, session, pulse, phase, false);
      },
      on_progress);
}

Outcome run_fio_trial(const Place& place, const fiojob::Phase& phase, const OnProgress& on_progress,
                      const Gauges& gauges) {
  const bool is_ours = phase.uses_our_engine();
  Options options = own_options();
  append(options, is_ours ? engine_options(place) : Options());
  return run_in(
      place,
      [&](Pulse& pulse) {
        Session session(place, pulse);
        session.begin("running fio's " + phase.name());
        Meter meter(session, gauges);
        meter.start();
        FioRun fio(phase.text(options), "--output-format=json+", entering(session, phase, !is_ours));
        const std::string output = see_through(fio, session, pulse, phase, is_ours);
        meter.stop();
        if (is_ours) {
          meter.replace_counters(fio.engine_counters());
        }
        const fiojob::Result result = fiojob::parse_result(output);
        return meter.outcome(result.tally, {.direct = phase.is_direct(), .whole = false}, {result.version});
      },
      on_progress);
}

std::string find_fio_engine() {
  const std::string here = parent_of(resolve_path("/proc/self/exe"));
  for (const std::string& folder : {here, here + "/" NFSORDMA_ENGINE_FOLDER}) {
    if (const std::string path = folder + "/" NFSORDMA_ENGINE_FILE; path_exists(path)) {
      return resolve_path(path);
    }
  }
  const char* const why_not_built = NFSORDMA_ENGINE_MISSING;
  throw *why_not_built == '\0'
      ? cannot_test("the fio engine is not installed beside this program", "`cmake --install` installs both.")
      : cannot_test("the fio engine was not built: " + std::string(why_not_built));
}

}  // namespace nfsordma::trial
