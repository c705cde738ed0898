#pragma once

#include <optional>
#include <vector>

#include "base/error.h"
#include "config/exports.h"
#include "setup/steps.h"

namespace nfsordma::setup {

// Names the client hosts that may have the export mounted, and that none of the `staying` exports would serve instead.
// `unmounts` says that this host's own mounts go first.
std::optional<Error> find_clients_at_risk(const host::Tree& tree, const AddExport& step,
                                          const std::vector<config::Export>& staying, bool unmounts);

}  // namespace nfsordma::setup
