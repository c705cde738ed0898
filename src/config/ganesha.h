#pragma once

#include <optional>
#include <string>

#include "host/system.h"

namespace nfsordma::config {

// The setting Protocols of NFS_CORE_PARAM, as "Protocols = 3, 4". Nothing if that process's main file is not found, or
// lacks it.
std::optional<host::Line> read_ganesha_protocols(const host::Tree& tree, const host::Daemon& process);

}  // namespace nfsordma::config
