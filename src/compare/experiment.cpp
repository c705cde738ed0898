#include "compare/experiment.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/isolate.h"
#include "base/random.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/version.h"
#include "compare/analysis.h"
#include "doctor/preflight.h"
#include "link/session.h"
#include "trial/scratch.h"

namespace nfsordma::compare {
namespace {

// Only a backstop: the link test has shorter deadlines of its own, with better words.
constexpr Duration link_silence = 60s;

class Experiment {
 public:
  Experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
             const SaveRecord& save)
      : request_(request),
        observer_(observer),
        save_(save),
        plan_(make_plan(request, static_cast<unsigned>(::sysconf(_SC_NPROCESSORS_ONLN)))),
        address_(resolve(request.target.host)),
        record_{.version = version(),
                .started = utc_timestamp(),
                .command = command,
                .target = request.target,
                .user = request.place.identity,
                .profile = name_of(request.profile),
                .rounds = plan_.rounds,
                .clients = plan_.clients,
                .workloads = plan_.workloads} {}

  Record run() {
    settle_places();
    meet_hosts();
    announce();
    const Observer recording{observer_.progress, observer_.say, [this](const std::string& text) { warn(text); }};
    trial::with_scratch(*first_place(0), {plan_.files, plan_.file_size}, recording,
                        [this](const trial::Scratch& scratch) { measure(scratch); });
    save();
    return std::move(record_);
  }

 private:
  // The first client must work on every side. Another is left out where it cannot, unless that is everywhere and the
  // user asked for it.
  void settle_places() {
    // Before any mount. With the address of the wrong port, a TCP mount would fail first, and blame the export.
    for (const PlannedSide& side : plan_.sides) {
      doctor::require_path({request_.target, address_, side.spec}, doctor::Needs::device);
    }
    for (std::size_t client = 0; client < plan_.clients.size(); ++client) {
      for (std::size_t side = 0; side < plan_.sides.size(); ++side) {
        try {
          places_.emplace(std::pair{client, side}, settle_place(client, side));
        } catch (const Error& error) {
          const bool nowhere = side + 1 == plan_.sides.size() && first_place(client) == nullptr;
          if (client == 0 || (nowhere && !request_.clients.empty())) {
            throw;
          }
          record_.not_run.push_back({plan_.clients[client], plan_.sides[side].name, error.what()});
        }
      }
    }
    for (std::size_t side = 0; side < plan_.sides.size(); ++side) {
      const mount::Spec& spec = places_.at({0, side}).target->spec;
      record_.sides.push_back(
          {plan_.sides[side].name, spec.options.text(), spec.transport, spec.version, spec.connections});
    }
    turns_ = schedule(plan_);
    std::erase_if(turns_, [this](const Turn& turn) { return !places_.contains({turn.client, turn.side}); });
  }

  // A side that names no version takes that of the client's first side, so that the transport is all that differs.
  trial::Place settle_place(std::size_t client, std::size_t side) const {
    trial::Place place = request_.place;
    place.client = plan_.clients[client];
    observer_.progress(fmt::format("checking the {} client on {}", name_of(place.client), plan_.sides[side].name), 0);
    place.target = mount::Target{request_.target, address_, plan_.sides[side].spec};
    auto& version = place.target->spec.version;
    if (const trial::Place* first = first_place(client); !version && first != nullptr) {
      version = first->target->spec.version;
    } else if (version == "4.2" && place.client == trial::Client::native) {
      version = "4.1";  // They read and write alike.
    }
    return trial::settle(place);
  }

  const trial::Place* first_place(std::size_t client) const {
    const auto found = places_.lower_bound({client, 0});
    return found == places_.end() || found->first.first != client ? nullptr : &found->second;
  }

  void meet_hosts() {
    record_.client = host::collect_facts(source_address_for(address_));
    if (!request_.ssh) {
      record_.link.not_measured = "it needs nfsordma on the server too, reached with --ssh";
      return;
    }
    remote_.emplace(*request_.ssh);
    record_.server = remote_->facts(address_);
    if (!record_.server->netdev) {
      throw bad_input(fmt::format("--ssh {} leads to {}, which does not have the address {}", request_.ssh->destination,
                                  record_.server->name, address_.host()),
                      "Give --ssh the NFS server itself, or leave it out.");
    }
  }

  void announce() const {
    Duration time{};
    for (const Turn& turn : turns_) {
      time += plan_.workloads[turn.workload].job.time + plan_.workloads[turn.workload].job.warmup;
    }
    for (const link::Test& test : plan_.link_tests) {
      time += test.time + test.warmup;
    }
    observer_.say(fmt::format("{} and {} will load the server fully for about {:.0f} s, using {} in {}.",
                              count_of(plan_.link_tests.size(), "link test"), count_of(turns_.size(), "trial"),
                              to_seconds(time), format_bytes(plan_.files * plan_.file_size), first_place(0)->text()));
  }

  void measure(const trial::Scratch& scratch) {
    save();
    try {
      measure_link();
      std::size_t done = 0;
      while (done < turns_.size() &&
             take_turn(turns_[done], scratch, fmt::format("[{}/{}]", done + 1, turns_.size()))) {
        ++done;
      }
      record_.complete = done == turns_.size();
    } catch (const Interrupted&) {
      warn("The run was interrupted.");
    }
  }

  void measure_link() {
    try {
      for (const link::Test& test : plan_.link_tests) {
        record_.link.results.push_back(
            run_isolated([&](Pulse& pulse) { return run_link_test(test, pulse); }, observer_.progress));
        save();
      }
    } catch (const Error& error) {
      record_.link.not_measured = error.what();
      observer_.warn(fmt::format("The link baseline stopped: {}. {}", error.what(), error.fix()));
    }
    remote_.reset();
  }

  link::Result run_link_test(const link::Test& test, Pulse& pulse) {
    pulse.begin("link: " + test.description(), link_silence);
    return link::run_test(remote_->channel(), address_, test,
                          [&](const std::string& /*activity*/, double done) { pulse.advance(done); });
  }

  // Returns false if the trial met a fault. Going on would only meet it again, a timeout at a time.
  bool take_turn(const Turn& turn, const trial::Scratch& scratch, const std::string& counter) {
    const Workload& workload = plan_.workloads[turn.workload];
    Trial trial{turn.round, workload.name, plan_.sides[turn.side].name, {.client = plan_.clients[turn.client]}};
    const std::string activity = fmt::format("{} round {}: {}, {} client, {}", counter, turn.round, workload.name,
                                             name_of(trial.outcome.client), trial.side);
    const trial::Place place = places_.at({turn.client, turn.side}).inside(scratch.folder);
    bool sound = true;
    try {
      // Each trial has its own order, or the second side would read just what the first had brought into the cache.
      trial.outcome =
          trial::run_trial(place, scratch.files, workload.job, random_number(),
                           [&](const std::string& /*step*/, double done) { observer_.progress(activity, done); });
    } catch (const Error& error) {
      trial.outcome.proof = {.status = mount::ProofStatus::void_, .reasons = {error.what()}};
      sound = false;
    }
    note_oddities(trial);
    record_.trials.push_back(std::move(trial));
    record_.comparisons = compare_sides(record_);
    save();
    return sound;
  }

  void note_oddities(const Trial& trial) {
    const mount::Proof& proof = trial.outcome.proof;
    if (trial.outcome.is_void()) {
      observer_.warn(fmt::format("This trial is void: {}.", join(proof.reasons, "; ")));
    }
    if (!proof.shared_with.empty()) {
      warn(
          fmt::format("{} shares its connection with the mount at {}. Only our own bytes were counted, but any other "
                      "traffic there slowed them.",
                      trial.side, join(proof.shared_with, ", ")));
    }
    for (const std::string& note : trial.outcome.engine.notes) {
      warn(note);
    }
  }

  void warn(const std::string& text) {
    if (std::find(record_.warnings.begin(), record_.warnings.end(), text) == record_.warnings.end()) {
      record_.warnings.push_back(text);
      observer_.warn(text);
    }
  }

  void save() const { save_(record_); }

  const Request& request_;
  const Observer& observer_;
  const SaveRecord& save_;
  Plan plan_;
  Address address_;
  Record record_;
  std::map<std::pair<std::size_t, std::size_t>, trial::Place> places_;  // By client and side, where it can run.
  std::vector<Turn> turns_;
  std::optional<agent::Remote> remote_;
};

}  // namespace

Record run_experiment(const Request& request, const std::vector<std::string>& command, const Observer& observer,
                      const SaveRecord& save) {
  return Experiment(request, command, observer, save).run();
}

}  // namespace nfsordma::compare
