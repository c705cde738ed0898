#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "report/describe.h"

namespace nfsordma::report {
namespace {

using setup::Fate;

void add_code(Document& document, const std::string& text) {
  for (const std::string_view line : split(trim(text), '\n')) {
    document.add(Code{std::string(line)});
  }
}

// A dry run shows a file as a diff. Afterwards its name is enough.
std::string step_text(const setup::Step& step, bool dry_run) {
  if (const auto* file = std::get_if<setup::WriteFile>(&step)) {
    return dry_run ? file->diff() : "wrote " + file->path;
  }
  return setup::command_of(step);
}

std::string undo_text(const setup::Step& step) {
  const auto* file = std::get_if<setup::WriteFile>(&step);
  return file != nullptr && file->before ? file->undo_diff() : setup::undo_command_of(step);
}

std::string headline(const std::vector<setup::SetupStatus>& setups) {
  if (any_of(setups, std::mem_fn(&setup::SetupStatus::has_drifted))) {
    return "Not everything is as setup left it.";
  }
  if (any_of(setups, std::mem_fn(&setup::SetupStatus::is_partly_undone))) {
    return "An undo is not finished.";
  }
  return setups.empty() ? "The journal has no setup." : "Everything is as setup left it.";
}

std::string advice_on(const setup::SetupStatus& status) {
  const unsigned id = status.entry.id;
  if (status.entry.was_cut_off()) {
    return fmt::format("This setup was cut off. Run it again to finish, or take it back with `nfsordma setup undo {}`.",
                       id);
  }
  if (status.is_partly_undone()) {
    return fmt::format(
        "This setup is only partly undone: the steps above remain. Run `nfsordma setup undo {}` to finish, or to see "
        "what prevents it.",
        id);
  }
  return status.has_drifted() ? "Run this setup again to put back what is missing. It leaves what someone has changed."
                              : "";
}

}  // namespace

Document describe_setup(const setup::Plan& plan, bool dry_run, std::optional<unsigned> id) {
  const auto changes = plan.to_do();
  const char* how_long = plan.temporary ? ", until the next reboot" : "";
  const char* made = dry_run ? "A real run would make" : "Made";
  Document document{changes.empty() ? "Nothing to change." : fmt::format("{} these changes{}.", made, how_long)};
  if (plan.obstacle) {
    document.title = "A real run would be refused, for the reason at the end." +
                     std::string(changes.empty() ? "" : " Otherwise it would make these changes.");
  }
  for (const setup::Change& change : changes) {
    document.add(Paragraph{change.reason + ":"});
    add_code(document, step_text(change.step, dry_run));
  }
  for (const std::string& note : plan.notes) {
    document.add(Paragraph{note});
  }
  if (!plan.obstacle && (!dry_run || changes.empty())) {
    const char* lasts = plan.temporary || plan.lasts_in_part ? "" : " That lasts across reboots.";
    document.add(
        Paragraph{plan.outcome + lasts + (id ? fmt::format(" `nfsordma setup undo {}` takes it back.", *id) : "")});
  }
  return document;
}

Document describe_undo(const setup::UndoPlan& plan, bool dry_run) {
  const char* took = dry_run ? "A real run would take back these changes." : "Took back these changes.";
  Document document{plan.has(Fate::reverted) ? took : "Nothing to take back."};
  for (const setup::Reversal& each : plan.reversals) {
    if (const std::string text = undo_text(each.step); each.fate == Fate::reverted && !text.empty()) {
      add_code(document, text);
    }
  }
  for (const setup::Reversal& each : plan.reversals) {
    if (each.fate > Fate::gone) {
      document.add(Paragraph{fmt::format("The {} stays: {}.", setup::subject_of(each.step), each.reason),
                             each.fate == Fate::kept ? Paragraph::Tone::plain : Paragraph::Tone::notice});
    }
  }
  if (plan.has(Fate::waits_for_restart)) {
    document.add(
        Paragraph{"The next restart of the NFS server finishes this. To restart it now, which stalls its "
                  "clients for the grace period, add --restart."});
  }
  if (plan.has(Fate::changed)) {
    document.add(
        Paragraph{"Undo never overwrites what someone else has changed. Remove that by hand, and run undo again."});
  }
  return document;
}

Document describe_far_setups(const std::vector<remote::FarResult>& results) {
  std::vector<std::string> unwell;
  std::vector<std::pair<const remote::FarOutput*, std::vector<std::string>>> groups;
  Document document;
  for (const remote::FarResult& result : results) {
    if (result.exit() != Exit::ok) {
      unwell.push_back(result.name);
    }
    const auto same =
        std::find_if(groups.begin(), groups.end(), [&](const auto& group) { return *group.first == result.ran; });
    if (result.error) {
      document.add(notice(fmt::format("No result: {}. {}", result.error->what(), result.error->fix())));
    } else if (same == groups.end()) {
      groups.push_back({&result.ran, {result.name}});
    } else {
      same->second.push_back(result.name);
    }
  }
  const std::string hosts = count_of(results.size(), "host");
  document.title = unwell.empty()
                       ? fmt::format("It succeeded on {}.", hosts)
                       : fmt::format("It did not succeed on {} of {}: {}.", unwell.size(), hosts, join(unwell, ", "));
  std::stable_partition(groups.begin(), groups.end(), [](const auto& group) { return group.first->exit_status != 0; });
  for (const auto& [ran, names] : groups) {
    document.add(
        Heading{names.size() == results.size() && names.size() > 1 ? "On every host" : "On " + join(names, ", ")});
    add_code(document, join(ran->output, "\n") + "\n" + join(ran->errors, "\n"));
  }
  return document;
}

Document describe_setups(const std::vector<setup::SetupStatus>& setups) {
  constexpr std::array conditions{"in place", "MISSING", "CHANGED"};  // In the order of Condition.
  Document document{headline(setups)};
  for (const setup::SetupStatus& status : setups) {
    document.add(Heading{fmt::format("Setup {}, of {}: {}", status.entry.id, status.entry.started,
                                     shell_command(status.entry.command))});
    for (const auto& [change, standing] : status.changes) {
      document.add(
          Code{fmt::format("{:<10}{}{}", conditions.at(static_cast<std::size_t>(standing.condition)),
                           setup::subject_of(change.step), standing.detail.empty() ? "" : ": " + standing.detail)});
    }
    if (const std::string advice = advice_on(status); !advice.empty()) {
      document.add(Paragraph{advice, Paragraph::Tone::plain, true});
    }
  }
  return document;
}

}  // namespace nfsordma::report
