#include "compare/experiment.h"

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/version.h"
#include "compare/analysis.h"
#include "compare/hosts.h"
#include "compare/places.h"
#include "trial/fio_trial.h"

namespace nfsordma::compare {
namespace {

Plan checked_plan(const Request& request) {
  Plan plan = make_plan(request, online_cpus());
  for (const auto& [name, phase] : plan.phases) {
    trial::rehearse(phase);
  }
  return plan;
}

class Experiment {
 public:
  Experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
             const SaveRecord& save)
      : observer_{observer.progress, observer.say,
                  [this, &observer](const std::string& text) { warn(text, observer); }},
        save_(save),
        plan_(checked_plan(request)),
        address_(resolve(request.target.host)),
        places_(request, address_, plan_, observer_),
        record_{.version = version(),
                .started = utc_timestamp(),
                .command = command,
                .target = request.target,
                .address = address_.host(),
                .user = request.place.identity,
                .profile = name_of(request.profile),
                .rounds = plan_.rounds,
                .seed = plan_.seed,
                .gates = request.gates,
                .clients = plan_.clients,
                .not_run = places_.not_run(),
                .workloads = plan_.workloads},
        hosts_(request, address_, record_, observer_) {}

  Record run() {
    if (plan_.other_space > 0) {
      kernel_place(0);
    }
    describe_plan();
    trial::with_scratch(
        *places_.first_of_client(0),
        {.files = plan_.files, .file_size = plan_.file_size, .other_space = plan_.other_space, .rate = plan_.rate},
        beside_agent_, [this](const trial::Scratch& scratch) { measure(scratch); });
    save();
    return std::move(record_);
  }

 private:
  void describe_plan() {
    for (std::size_t side = 0; side < plan_.sides.size(); ++side) {
      const mount::Spec& spec = places_.find(0, side)->target->spec;
      record_.sides.push_back({plan_.sides[side].name, spec.options.text(), spec.transport, spec.version,
                               spec.connections, plan_.sides[side].is_tuned});
    }
    for (Workload& workload : record_.workloads) {
      if (record_.server && workload.job.read_percent() > 0 && !workload.is_metadata()) {
        workload.is_cached =
            (workload.kind == WorkloadKind::fio ? plan_.other_space : workload.job.jobs * plan_.file_size) <=
            record_.server->memory;
      }
    }
    const auto& storage = record_.storage;
    if (storage && storage->is_memory() && storage->available_memory &&
        plan_.space() > *storage->available_memory / 4 * 3) {
      throw cannot_test(
          fmt::format("too little memory on the server: the export is on {}, the test needs {}, and {} is available",
                      storage->file_system, format_bytes(plan_.space()), format_bytes(*storage->available_memory)),
          "Give a smaller --size.");
    }
    observer_.say(describe_needs(plan_, places_.first_of_client(0)->text(), storage));
    std::for_each(plan_.warnings.begin(), plan_.warnings.end(), observer_.warn);
  }

  void measure(const trial::Scratch& scratch) {
    for (const Workload& workload : plan_.workloads) {
      if (workload.kind == WorkloadKind::fio) {
        trial::lay_out_for_fio(kernel_place(0).inside(scratch.folder).inside(trial::work_folder),
                               plan_.phases.at(workload.name), beside_agent_.progress);
      }
    }
    save();
    try {
      hosts_.measure_link(plan_.link_tests, [this] { save(); });
      if (record_.complete = run_rounds(scratch); record_.complete) {
        hosts_.measure_disk(scratch);
      }
    } catch (const Interrupted&) {
      observer_.warn("The run was interrupted.");
    }
  }

  const trial::Place& kernel_place(std::size_t side) const {
    const auto kernel =
        std::find(plan_.clients.begin(), plan_.clients.end(), trial::Client::kernel) - plan_.clients.begin();
    const trial::Place* place = places_.find(static_cast<std::size_t>(kernel), side);
    return place != nullptr
               ? *place
               : throw cannot_test("small files and fio jobs need the kernel client, which cannot run on " +
                                   plan_.sides[side].name);
  }

  // Returns false if a trial met a fault. Going on would only meet it again, a timeout at a time.
  bool run_rounds(const trial::Scratch& scratch) {
    const Clock::time_point start = Clock::now();
    for (unsigned done = 0; wants_another_round(plan_, done, Clock::now() - start); ++done) {
      record_.rounds = std::max(record_.rounds, done + 1);
      for (const Turn& turn : schedule(plan_, done + 1)) {
        if (places_.find(turn.client, turn.side) != nullptr && !take_turn(turn, scratch)) {
          return false;
        }
      }
    }
    return true;
  }

  trial::Outcome run_turn(const Turn& turn, const trial::Scratch& scratch, const OnProgress& on_progress) {
    const Workload& workload = plan_.workloads[turn.workload];
    if (workload.kind == WorkloadKind::io) {
      // Each trial has its own order, or the second side would read just what the first had brought into the cache.
      return trial::run_trial(places_.find(turn.client, turn.side)->inside(scratch.folder), scratch.files, workload.job,
                              scramble(plan_.seed + record_.trials.size()), on_progress, hosts_.gauges());
    }
    const trial::Place place = kernel_place(turn.side).inside(scratch.folder).inside(trial::work_folder);
    return workload.kind == WorkloadKind::fio
               ? trial::run_fio_trial(place, plan_.phases.at(workload.name), on_progress, hosts_.gauges())
               : trial::run_metadata_trial(place, workload.file_op(), workload.job, on_progress, hosts_.gauges());
  }

  bool take_turn(const Turn& turn, const trial::Scratch& scratch) {
    Trial trial{turn.round,
                plan_.workloads[turn.workload].name,
                plan_.sides[turn.side].name,
                {.client = plan_.clients[turn.client]}};
    const std::string activity =
        fmt::format("[{}/{}] round {}: {}, {} client, {}", record_.trials.size() + 1, record_.planned_trials(),
                    turn.round, trial.workload, name_of(trial.outcome.client), trial.side);
    bool sound = true;
    std::string advice;
    try {
      trial.outcome = run_turn(
          turn, scratch, [&](const std::string& /*step*/, double done) { beside_agent_.progress(activity, done); });
    } catch (const Error& error) {
      trial.outcome.proof = {.status = mount::ProofStatus::void_, .reasons = {error.what()}};
      advice = error.fix();
      sound = false;
    }
    hosts_.check_on_agent(trial.outcome);
    note_oddities(trial);
    if (!advice.empty()) {
      observer_.say("  " + advice);
    }
    record_.trials.push_back(std::move(trial));
    record_.comparisons = compare_sides(record_);
    save();
    return sound;
  }

  void note_oddities(const Trial& trial) const {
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

  void save() const { save_(record_); }

  Observer observer_;  // What it warns of goes into the record too, once.
  const SaveRecord& save_;
  Plan plan_;
  Address address_;
  Places places_;
  Record record_;
  Hosts hosts_;
  // For work in which the agent has nothing to do.
  Observer beside_agent_{[this](const std::string& activity, double done) {
                           hosts_.keep_agent();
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
