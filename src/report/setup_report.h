#pragma once

#include "report/document.h"
#include "setup/status.h"
#include "setup/undo.h"

namespace nfsordma::report {

// Without the plan's warnings, which come before the work. `id` is the journal's, after a real run.
Document describe_setup(const setup::Plan& plan, bool dry_run, std::optional<unsigned> id);

Document describe_undo(const setup::UndoPlan& plan, bool dry_run);

Document describe_setups(const std::vector<setup::SetupStatus>& setups);

}  // namespace nfsordma::report
