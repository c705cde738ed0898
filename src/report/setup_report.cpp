#include "report/setup_report.h"

#include <fmt/core.h>

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::report {
namespace {

using setup::Fate;

// A dry run shows a file as a diff. Afterwards its name is enough.
void add_step(Document& document, const setup::Step& step, bool dry_run) {
  const auto* file = std::get_if<setup::WriteFile>(&step);
  const std::string text = file == nullptr ? setup::command_of(step) : dry_run ? file->diff() : "wrote " + file->path;
  for (const std::string_view line : split(trim(text), '\n')) {
    document.blocks.emplace_back(Code{std::string(line)});
  }
}

std::string undo_text(const setup::Step& step) {
  const auto* file = std::get_if<setup::WriteFile>(&step);
  return file != nullptr && file->before ? file->undo_diff() : setup::undo_command_of(step);
}

std::string condition_text(const setup::Standing& standing) {
  return standing.condition == setup::Condition::in_place  ? "in place"
         : standing.condition == setup::Condition::missing ? "MISSING"
                                                           : "CHANGED";
}

std::string advice_on(const setup::SetupStatus& status) {
  const unsigned id = status.entry.id;
  if (status.entry.was_cut_off()) {
    return fmt::format("It was cut off. Run it again to finish it, or take it back with `nfsordma setup undo {}`.", id);
  }
  if (status.is_partly_undone()) {
    return fmt::format("It is undone but for the steps above. `nfsordma setup undo {}` says why, or finishes it.", id);
  }
  return status.has_drifted() ? "Running it again puts back what is missing, and leaves what someone has changed." : "";
}

}  // namespace

Document describe_setup(const setup::Plan& plan, bool dry_run, std::optional<unsigned> id) {
  const auto changes = plan.to_do();
  const char* how_long = plan.temporary ? ", until the next reboot" : "";
  Document document{changes.empty()
                        ? "Nothing to change."
                        : fmt::format("{} these changes{}.", dry_run ? "A real run would make" : "Made", how_long)};
  for (const setup::Change& change : changes) {
    document.blocks.emplace_back(Paragraph{change.reason + ":"});
    add_step(document, change.step, dry_run);
  }
  for (const std::string& note : plan.notes) {
    document.blocks.emplace_back(Paragraph{note});
  }
  if (!plan.obstacle && (!dry_run || changes.empty())) {
    const char* lasts = plan.temporary || plan.lasts_in_part ? "" : " That lasts across reboots.";
    document.blocks.emplace_back(
        Paragraph{plan.outcome + lasts + (id ? fmt::format(" `nfsordma setup undo {}` takes it back.", *id) : "")});
  }
  return document;
}

Document describe_undo(const setup::UndoPlan& plan, bool dry_run) {
  Document document{!plan.has(Fate::reverted) ? "Nothing to take back."
                    : dry_run                 ? "A real run would take back these changes."
                                              : "Took back these changes."};
  for (const setup::Reversal& each : plan.reversals) {
    const std::string text = each.fate == Fate::reverted ? undo_text(each.step) : "";
    for (const std::string_view line : text.empty() ? std::vector<std::string_view>() : split(trim(text), '\n')) {
      document.blocks.emplace_back(Code{std::string(line)});
    }
  }
  for (const setup::Reversal& each : plan.reversals) {
    if (each.fate > Fate::gone) {
      document.blocks.emplace_back(
          Paragraph{fmt::format("The {} stays: {}.", setup::subject_of(each.step), each.reason),
                    each.fate == Fate::kept ? Paragraph::Tone::plain : Paragraph::Tone::notice});
    }
  }
  if (plan.has(Fate::waits_for_restart)) {
    document.blocks.emplace_back(
        Paragraph{"The next restart of the NFS server finishes this. To restart it now, which stalls its "
                  "clients for the grace period, add --restart."});
  }
  if (plan.has(Fate::changed)) {
    document.blocks.emplace_back(
        Paragraph{"Undo never overwrites what someone else has changed. Remove that by hand, and run undo again."});
  }
  return document;
}

Document describe_setups(const std::vector<setup::SetupStatus>& setups) {
  const bool drifted = any_of(setups, [](const setup::SetupStatus& each) { return each.has_drifted(); });
  Document document{setups.empty() ? "The journal has no setup."
                    : drifted      ? "Not everything is as setup left it."
                    : any_of(setups, std::mem_fn(&setup::SetupStatus::is_partly_undone))
                        ? "An undo is not finished."
                        : "Everything is as setup left it."};
  for (const setup::SetupStatus& status : setups) {
    document.blocks.emplace_back(Heading{fmt::format("Setup {}, of {}: {}", status.entry.id, status.entry.started,
                                                     shell_command(status.entry.command))});
    for (const auto& [change, standing] : status.changes) {
      document.blocks.emplace_back(
          Code{fmt::format("{:<10}{}{}", condition_text(standing), setup::subject_of(change.step),
                           standing.detail.empty() ? "" : ": " + standing.detail)});
    }
    if (const std::string advice = advice_on(status); !advice.empty()) {
      document.blocks.emplace_back(Paragraph{advice, Paragraph::Tone::plain, true});
    }
  }
  return document;
}

}  // namespace nfsordma::report
