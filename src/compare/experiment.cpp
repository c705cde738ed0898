#include "compare/experiment.h"

#include <fmt/format.h>

#include "analysis/analysis.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/version.h"
#include "compare/follow_ups.h"
#include "compare/forecast.h"
#include "compare/load.h"
#include "compare/testbed.h"
#include "fiojob/file_names.h"

namespace nfsordma::compare {
namespace {

constexpr Duration least_follow_up_time = 1min;

Record new_record(const Request& request, const std::vector<std::string>& command, const Load& load) {
  const Plan& plan = load.plan();
  Record record{.version = version(),
                .started = utc_timestamp(),
                .command = command,
                .export_name = request.export_name,
                .user = request.target.identity,
                .profile = name_of(request.profile),
                .rounds = plan.rounds,
                .seed = plan.seed,
                .gates = request.gates,
                .clients = plan.clients,
                .workloads = plan.workloads};
  if (request.existing_file) {
    record.file = normal_path(request.target.subdirectory + "/" + *request.existing_file);
  }
  load.describe(record);
  return record;
}

std::uint64_t bytes_visited(const Workload& workload, const Plan& plan) {
  const std::uint64_t hosts = std::max(workload.hosts, 1U);
  if (workload.kind == record::WorkloadKind::fio) {
    return hosts * plan.other_space;
  }
  if (plan.existing_file) {
    return plan.file_size;
  }
  const bool is_halved = workload.hosts > 0 && !workload.job.is_random();  // See job_group_of.
  return hosts * workload.job.jobs * plan.file_size / (is_halved ? 2 : 1);
}

class Experiment {
 public:
  Experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
             const SaveRecord& save)
      : observer_{observer.progress, observer.say,
                  [this, &observer](const std::string& text) { warn(text, observer); }},
        request_(request),
        save_(save),
        load_((request.hosts.empty() ? load_from_here : load_from_hosts)(request, observer_)),
        plan_(load_->plan()),
        record_(new_record(request, command, *load_)),
        forecast_(plan_, turns_of(1), load_->opening_time()),
        testbed_(request, load_->ends(), record_, observer_) {}

  Record run() {
    describe_plan();
    load_->with_files(beside_agent_, [this](const target::Scratch& scratch) { measure(scratch); });
    save();
    return std::move(record_);
  }

 private:
  std::vector<Turn> turns_of(unsigned round) const {
    std::vector<Turn> turns = schedule(plan_, round);
    std::erase_if(turns, [&](const Turn& turn) {
      return !record_.runs(plan_.clients[turn.client], plan_.sides[turn.side].name);
    });
    return turns;
  }

  // Empty if it is not known.
  std::string time_left(Duration elapsed) const {
    const Duration left = std::max(forecast_.remaining(record_.rounds), plan_.budget.value_or(0s) - elapsed);
    return forecast_.is_open_ended() ? "" : fmt::format(" (about {} left)", rough_time(left));
  }

  void describe_plan() {
    for (Workload& workload : record_.workloads) {
      if (record_.server && workload.job.read_percent() > 0 && !workload.is_metadata()) {
        workload.is_cached = bytes_visited(workload, plan_) <= record_.server->memory;
      }
    }
    if (plan_.existing_file) {
      record_.disk.not_measured = "the server's storage is measured only on files that nfsordma has made";
    }
    const auto& storage = record_.storage;
    if (storage && storage->is_memory() && storage->available_memory &&
        plan_.total_space() > *storage->available_memory / 4 * 3) {
      throw cannot_test(
          fmt::format("too little memory on the server: the export is on {}, the test needs {}, and {} is available",
                      storage->file_system, format_bytes(plan_.total_space()),
                      format_bytes(*storage->available_memory)),
          "Give a smaller --size.");
    }
    target::Target target = request_.target;
    target.path = request_.export_name.text();
    observer_.say(describe_needs(plan_, forecast_, target.text(), storage));
    std::for_each(plan_.warnings.begin(), plan_.warnings.end(), observer_.warn);
  }

  void measure(const target::Scratch& scratch) {
    save();
    try {
      testbed_.measure_link(plan_.link_tests, [this] { save(); });
      const Clock::time_point start = Clock::now();
      if (record_.complete = run_rounds(scratch); record_.complete) {
        save();
        const Deadline enough(std::max<Duration>((Clock::now() - start) / 4, least_follow_up_time));
        follow_up(record_, *load_, testbed_, scratch, enough, beside_agent_.progress);
      }
    } catch (const Interrupted&) {
      observer_.warn("The run was interrupted.");
    }
  }

  // Returns false after a trial that met a fault. Each later trial would wait for its timeout on the same fault.
  bool run_rounds(const target::Scratch& scratch) {
    const Clock::time_point start = Clock::now();
    for (unsigned done = 0; wants_another_round(plan_, done, Clock::now() - start); ++done) {
      record_.rounds = std::max(record_.rounds, done + 1);
      testbed_.time_round_trips();
      const std::vector<Turn> turns = turns_of(done + 1);
      for (const Turn& turn : turns) {
        const Clock::time_point begun = Clock::now();
        if (!take_turn(turn, scratch, time_left(begun - start))) {
          return false;
        }
        forecast_.note(turn, Clock::now() - begun);
        if (is_followed_by_ceilings(plan_, turns, turn)) {
          const Clock::time_point ended = Clock::now();
          testbed_.measure_ceilings(plan_.workloads[turn.workload], scratch);
          forecast_.note_ceilings(Clock::now() - ended);
        }
      }
    }
    return true;
  }

  bool take_turn(const Turn& turn, const target::Scratch& scratch, const std::string& time_left) {
    Trial trial{turn.round,
                plan_.workloads[turn.workload].name,
                plan_.sides[turn.side].name,
                {.client = plan_.clients[turn.client]}};
    const std::string activity =
        fmt::format("[{}/{}] round {}: {}, {} client, {}", record_.trials.size() + 1, analysis::planned_trials(record_),
                    turn.round, trial.workload, name_of(trial.outcome.client), trial.side);
    bool sound = true;
    std::string advice;
    try {
      // Each trial has its own order, or the second side would read just what the first had brought into the cache.
      load_->run(
          trial, turn, scratch, scramble(plan_.seed + record_.trials.size()),
          [&](const std::string& step, double done) {
            beside_agent_.progress(activity + (step == trial::draining_activity ? ": " + step : time_left), done);
          },
          readers_for(turn), make_output_directory(trial));
    } catch (const Error& error) {
      trial.outcome.proof = {.status = mount::ProofStatus::void_, .reasons = {error.what()}};
      advice = error.fix();
      sound = false;
    }
    testbed_.check_on_agent(trial.outcome);
    warn_about(trial);
    if (!advice.empty()) {
      observer_.say("  " + advice);
    }
    record_.trials.push_back(std::move(trial));
    record_.comparisons = analysis::compare_sides(record_);
    save();
    return sound;
  }

  // Empty unless the trial is of an admin's fio job.
  std::string make_output_directory(Trial& trial) const {
    if (!plan_.groups.contains(trial.workload)) {
      return "";
    }
    trial.fio_output = fmt::format("fio/{}-{}-{}", record_.trials.size() + 1,
                                   fiojob::plain_name(std::string(split_once(trial.workload, ':').second)),
                                   fiojob::plain_name(trial.side));
    const std::string path = out_directory_ + "/" + *trial.fio_output;
    make_directories(path);
    return path;
  }

  // Reading every thread of a host takes time, and only the cells that get a verdict need it.
  trial::UsageReaders readers_for(const Turn& turn) {
    trial::UsageReaders readers = testbed_.readers();
    if (plan_.clients[turn.client] != judged_client(plan_, plan_.workloads[turn.workload]) || plan_.rate) {
      readers.client_threads = readers.server_threads = {};
    }
    return readers;
  }

  void warn_about(const Trial& trial) const {
    const mount::Proof& proof = trial.outcome.proof;
    if (trial.outcome.is_void()) {
      observer_.say(fmt::format("warning: This trial is void: {}.", join(proof.reasons, "; ")));
    }
    if (!proof.shared_with.empty()) {
      observer_.warn(
          fmt::format("{} shares its connection with the mount at {}. Only our own bytes were counted, but any other "
                      "traffic there slowed them.",
                      trial.side, join(proof.shared_with, ", ")));
    }
    std::for_each(trial.outcome.engine.notes.begin(), trial.outcome.engine.notes.end(), observer_.warn);
  }

  void warn(const std::string& text, const Observer& user) {
    if (!contains(record_.warnings, text)) {
      record_.warnings.push_back(text);
      user.warn(text);
    }
  }

  void save() { out_directory_ = save_(record_); }

  Observer observer_;  // What it warns of goes into the record too, once.
  const Request& request_;
  const SaveRecord& save_;
  std::string out_directory_;
  std::unique_ptr<Load> load_;
  const Plan& plan_;
  Record record_;
  Forecast forecast_;
  Testbed testbed_;
  // Keeps the agent alive during work in which it has no part.
  Observer beside_agent_{[this](const std::string& activity, double done) {
                           testbed_.keep_agent();
                           observer_.progress(activity, done);
                         },
                         observer_.say, observer_.warn};
};

}  // namespace

Record run_experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
                      const SaveRecord& save) {
  return Experiment(request, command, observer, save).run();
}

}  // namespace nfsordma::compare
