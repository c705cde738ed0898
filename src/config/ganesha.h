#pragma once

#include <optional>
#include <string>

#include "host/tree.h"

namespace nfsordma::config {

// The setting Protocols of NFS_CORE_PARAM, as "Protocols = 3, 4". Nothing if no main file is found that has it.
// `process` is Ganesha's directory in /proc if it runs in a container, and otherwise empty.
std::optional<host::Line> read_ganesha_protocols(const host::Tree& tree, const std::string& process);

}  // namespace nfsordma::config
