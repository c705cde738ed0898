#include "setup/planner.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "doctor/preflight.h"
#include "setup/templates.h"

namespace nfsordma::setup {

std::vector<Change> Plan::to_do() const {
  std::vector<Change> planned = changes;
  std::erase_if(planned, [](const Change& each) { return each.state != StepState::planned; });
  return planned;
}

Planner::Planner(const Situation& situation)
    : situation_(situation), host_(survey::survey(situation.tree)), plan_{.temporary = situation.temporary} {
  if (is_lasting() && host_.distribution.family == host::Distribution::Family::nixos) {
    refuse(check_failed("NixOS builds /etc from its own configuration, so setup cannot make anything last",
                        "Add --temporary. --dry-run shows the settings to put into configuration.nix."));
  }
}

bool Planner::has(const Step& step) const {
  const std::string subject = subject_of(step);
  return !subject.empty() &&
         any_of(plan_.changes, [&](const Change& each) { return subject_of(each.step) == subject; });
}

Change* Planner::ensure(const Step& step, const std::string& reason) {
  if (has(step)) {
    return nullptr;
  }
  const Standing standing = standing_of(step, tree());
  if (standing.condition == Condition::in_place) {
    rely_on(step);
    return nullptr;
  }
  if (standing.condition == Condition::changed) {
    refuse(check_failed(fmt::format("the {} is not setup's to replace: {}", subject_of(step), standing.detail),
                        "Move it away if setup should write it."));
  }
  return &plan_.changes.emplace_back(Change{step, reason});
}

void Planner::replace(const Step& step, const std::string& reason) {
  const auto holds_it = [&](const Change& each) { return each.is_held() && subject_of(each.step) == subject_of(step); };
  if (!is_lasting() && any_of(situation_.journal, [&](const Entry& entry) {
        return !entry.temporary && any_of(entry.changes, holds_it);
      })) {
    refuse(check_failed(fmt::format("the {} was set up to last, so --temporary cannot change it", subject_of(step)),
                        "Leave out --temporary. `nfsordma setup undo` can take the change back."));
  }
  plan_.changes.push_back({step, reason});
}

void Planner::rely_on(const Step& step) {
  if (const Change* held = find_held(situation_.journal, subject_of(step)); held != nullptr && !has(step)) {
    plan_.changes.push_back({held->step, held->reason, StepState::shared});
  }
}

void Planner::ensure_module(const std::string& name, const std::string& reason) {
  if (ensure(LoadModule{name}, reason) != nullptr) {
    require_program("modprobe", host::Package::kmod);
  }
}

void Planner::ensure_rpcrdma(const std::string& alias, const std::string& reason) {
  require([&] { doctor::require(host_, {"module.vendor-stack", "module.rpcrdma", "device.present"}); });
  ensure_module(alias, reason);
  if (is_lasting()) {
    ensure_file("/etc/modules-load.d/nfsordma.conf", render("modules-load.conf"), "Load rpcrdma at boot");
    for (const survey::SurveyedPort& port : host_.ports.or_empty()) {
      if (port.is_software() && !port.netdevs.empty() &&
          host::find_device_maker(host_.boot_commands, port.netdevs.front()) == nullptr) {
        note_not_lasting(fmt::format("Nothing makes {} again after a reboot. For that, run: {}", port.device,
                                     shell_command({"nfsordma", "setup", port.driver, port.netdevs.front()})));
      }
    }
  }
}

void Planner::ensure_directory(const std::string& path, const std::string& reason) {
  if (path != "/") {
    ensure_directory(parent_of(path), reason);
    ensure(MakeDirectory{path}, reason);
  }
}

Change* Planner::ensure_file(const std::string& path, const std::string& content, const std::string& reason) {
  ensure_directory(parent_of(path), "Make the directory for " + name_of_file(path));
  WriteFile step{path, content};
  if (const WriteFile* ours = earlier(step); ours != nullptr && tree().peek(path) == ours->content) {
    step.before = ours->content;
  }
  return ensure(step, reason);
}

void Planner::rely_on_file(const std::string& path) {
  // A temporary entry would be lost at a reboot, and with it the record of a file that outlives it.
  if (is_lasting()) {
    rely_on(MakeDirectory{parent_of(path)});
    rely_on(WriteFile{path});
  }
}

void Planner::enable_unit(const std::string& unit_file, const std::string& wanted_by, const std::string& reason) {
  const std::string directory = fmt::format("{}/{}.wants", host::unit_directory, wanted_by);
  ensure_directory(directory, "Make the directory for the link to " + name_of_file(unit_file));
  ensure(EnableUnit{fmt::format("{}/{}", directory, name_of_file(unit_file)), unit_file}, reason);
}

bool Planner::may_write_units(const std::string& what_they_do) {
  if (is_lasting() && !host_.has_systemd) {
    note_not_lasting(
        fmt::format("This host does not run systemd, so setup could not make this last. At boot, {}", what_they_do));
  }
  return is_lasting() && host_.has_systemd;
}

void Planner::note_not_lasting(const std::string& sentences) {
  note(sentences);
  plan_.lasts_in_part = true;
}

void Planner::refuse(const Error& obstacle) { plan_.obstacle = plan_.obstacle.value_or(obstacle); }

void Planner::require(const std::function<void()>& check) {
  try {
    if (!plan_.obstacle) {
      check();
    }
  } catch (const Error& error) {
    if (error.exit() == Exit::bad_input) {
      throw;
    }
    refuse(error);
  }
}

void Planner::require_program(const std::string& name, host::Package package) {
  if (!host::has_program(tree(), name)) {
    refuse(cannot_test(name + " is not installed", "Run: " + host_.distribution.install_command(package)));
  }
}

void Planner::note_firewall(const std::string& driver, const std::string& netdev, std::uint16_t rdma_port) {
  if (!host::is_software_driver(driver)) {
    add_once(plan_.notes,
             std::string("An RDMA card's traffic passes by the host's firewall, so it needs no port opened."));
    return;
  }
  host::Packet packet{"udp", host::roce_udp_port, netdev};
  std::string text = "Soft-RoCE travels in UDP port 4791, which both hosts' firewalls must let in.";
  if (driver == "siw") {
    packet = {"tcp", rdma_port, netdev};
    text = fmt::format("SoftiWARP travels in TCP, so the server's firewall must let in TCP port {}.", rdma_port);
  }
  add_once(plan_.notes, text);
  const auto verdict = Fact<host::Verdict>::from([&] { return host_.firewall->judge(packet); });
  if (verdict && verdict->kind == host::Verdict::Kind::dropped) {
    note(fmt::format("This host's firewall drops that on {}. To let it in, run: {}", netdev,
                     verdict->command_to_allow(packet)));
  }
}

Plan Planner::finish(const std::string& outcome) {
  // A run that was cut off may have written units, and not got as far as this.
  const bool is_resumed = any_of(situation_.journal, [](const Entry& entry) { return entry.was_cut_off(); });
  const auto last = std::find_if(plan_.changes.rbegin(), plan_.changes.rend(), [&](const Change& each) {
    return touches_units(each.step) && (is_resumed || each.state == StepState::planned);
  });
  if (last != plan_.changes.rend()) {
    plan_.changes.insert(last.base(), {ReloadUnits{}, "Have systemd read its units again"});
  }
  plan_.outcome = outcome;
  return plan_;
}

}  // namespace nfsordma::setup
