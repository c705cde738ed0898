#pragma once

#include "base/progress.h"
#include "setup/journal.h"
#include "setup/plan.h"

namespace nfsordma::setup {

// Makes the plan's changes in order, journalling each one first. If one fails, or the user interrupts, it reverts them
// in reverse and throws. The journal keeps that entry only if something could not be reverted.
Entry apply(const Plan& plan, const std::vector<std::string>& command, const Journal& journal,
            const Observer& observer);

}  // namespace nfsordma::setup
