#include "setup/apply.h"

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/units.h"
#include "base/version.h"

namespace nfsordma::setup {
namespace {

void roll_back(Entry& entry, const Journal& journal, const Observer& observer) {
  const CleanupScope cleanup;
  bool clean = true;
  for (auto each = entry.changes.rbegin(); each != entry.changes.rend(); ++each) {
    if (each->state == StepState::planned) {
      continue;
    }
    try {
      std::visit([](const auto& step) { step.revert(); }, each->change.step);
      each->state = StepState::reverted;
      journal.save(entry);
    } catch (const Error& error) {
      clean = false;
      observer.warn(fmt::format("Could not take back `{}`: {}", command_of(each->change.step), error.what()));
    }
  }
  if (clean) {
    journal.remove(entry);
  }
}

}  // namespace

Entry apply(const Plan& plan, const std::vector<std::string>& command, const Journal& journal,
            const Observer& observer) {
  Entry entry{.id = journal.next_id(), .version = version(), .started = utc_timestamp(), .command = command};
  for (const Change& change : plan.changes) {
    entry.changes.push_back({change});
  }
  journal.save(entry);
  try {
    for (auto& [change, state] : entry.changes) {
      throw_if_interrupted();
      observer.progress("running " + command_of(change.step), 0);
      state = StepState::started;
      journal.save(entry);
      std::visit([](const auto& step) { step.apply(); }, change.step);
      state = StepState::done;
      journal.save(entry);
    }
  } catch (...) {
    roll_back(entry, journal, observer);
    throw;
  }
  return entry;
}

}  // namespace nfsordma::setup
