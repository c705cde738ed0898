#pragma once

#include <string>

#include "setup/plan.h"
#include "survey/survey.h"

namespace nfsordma::setup {

// Builds a plan out of what should hold.
class Planner {
 public:
  explicit Planner(const Situation& situation);

  const Situation& situation() const { return situation_; }
  const host::Tree& tree() const { return situation_.tree; }
  const survey::Survey& host() const { return host_; }
  const Plan& plan() const { return plan_; }
  bool is_lasting() const { return !situation_.temporary; }

  // Adds the step, unless it is in place.
  Change* ensure(const Step& step, const std::string& reason);
  // Adds a step that gives new options to what an earlier setup made.
  void replace(const Step& step, const std::string& reason);
  // For what is in place in some form. If an earlier setup made it, undoing that one must now leave it.
  void rely_on(const Step& step);
  // An earlier setup's version of the same thing.
  template <class Kind>
  const Kind* earlier(const Kind& step) const {
    const Change* held = find_held(situation_.journal, step.subject());
    return held == nullptr ? nullptr : std::get_if<Kind>(&held->step);
  }

  void ensure_module(const std::string& name, const std::string& reason);
  void ensure_rpcrdma(const std::string& alias, const std::string& reason);
  // With the directories above it.
  void ensure_directory(const std::string& path, const std::string& reason);
  Change* ensure_file(const std::string& path, const std::string& content, const std::string& reason);
  void rely_on_file(const std::string& path);
  void enable_unit(const std::string& unit_file, const std::string& wanted_by, const std::string& reason);

  // Whether units can be written. If not, it says what will be missing after a reboot.
  bool may_write_units(const std::string& what_they_do);

  // The first obstacle is the one that counts.
  void refuse(const Error& obstacle);
  // Runs a check, unless there is an obstacle already. What it throws is one, unless that is bad input.
  void require(const std::function<void()>& check);
  void require_program(const std::string& name, host::Package package);

  void note(const std::string& sentences) { plan_.notes.push_back(sentences); }
  void note_not_lasting(const std::string& sentences);
  void warn(const std::string& sentences) { plan_.warnings.push_back(sentences); }
  // Says what a device of that driver needs, and how to let it in if this host's rules drop it.
  void note_firewall(const std::string& driver, const std::string& netdev, std::uint16_t rdma_port);

  Plan finish(const std::string& outcome);

 private:
  bool has(const Step& step) const;

  const Situation& situation_;
  survey::Survey host_;
  Plan plan_;
};

// Adds the export to a server's plan, and returns a sentence on what then holds.
std::string plan_export(Planner& planner, const ExportRequest& request);

// Sets the ToS on the RoCE ports of those interfaces, or with none named on each that has an address. Returns a
// sentence too.
std::string plan_tos(Planner& planner, unsigned tos, const std::vector<std::string>& netdevs);

// The unit that systemd has for an interface.
std::string device_unit_of(const std::string& netdev);

}  // namespace nfsordma::setup
