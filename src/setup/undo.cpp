#include "setup/undo.h"

#include "base/interrupt.h"
#include "base/ranges.h"

namespace nfsordma::setup {
namespace {

void release(std::vector<Entry>& entries, const std::string& subject, const Journal& journal) {
  for (Entry& entry : entries) {
    for (Change& change : entry.changes) {
      if (change.is_held() && subject_of(change.step) == subject) {
        change.state = StepState::reverted;
        journal.save(entry);
      }
    }
  }
}

}  // namespace

void undo(const UndoPlan& plan, const Journal& journal, const Observer& observer) {
  std::vector<Entry> entries = plan.entries;
  for (const Reversal& reversal : plan.reversals) {
    throw_if_interrupted();
    // What is gone may have been half made.
    if (reversal.fate == Fate::reverted || reversal.fate == Fate::gone) {
      observer.progress("taking back the " + subject_of(reversal.step), 0);
      revert_step(reversal.step);
    }
    if (reversal.fate < Fate::waits_for_restart) {
      release(entries, subject_of(reversal.step), journal);
    }
  }
  // By the journal and not by this plan, since a run that was cut off may have removed the units.
  if (any_of(entries, [](const Entry& entry) {
        return any_of(entry.changes, [](const Change& each) { return touches_units(each.step); });
      })) {
    ReloadUnits::apply();
  }
  for (const Entry& entry : entries) {
    if (!any_of(entry.changes, [](const Change& each) { return each.is_held(); })) {
      journal.remove(entry);
    }
  }
}

}  // namespace nfsordma::setup
