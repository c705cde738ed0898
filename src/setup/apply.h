#pragma once

#include <optional>

#include "base/progress.h"
#include "setup/plan.h"

namespace nfsordma::setup {

// Makes the plan's changes in order, journalling each one first. If one fails, or the user interrupts, it reverts them
// in reverse and throws. The journal keeps that entry only if something could not be reverted.
//
// Returns the id of the new entry, if it needed one. That entry replaces those of cut-off runs whose work it finished.
std::optional<unsigned> apply(const Plan& plan, const std::vector<std::string>& command, const Journal& journal,
                              const Observer& observer);

}  // namespace nfsordma::setup
