#pragma once

#include <string>
#include <vector>

#include "host/nfs_server.h"

// The words of one export, checked so that they can never mean a second one.
namespace nfsordma::setup {

// An address or a network in CIDR form. Returns it as exportfs lists it.
std::string parse_clients(const std::string& text);

// mounts/export.options, and then the user's, which win.
std::string export_options(const std::string& extra);

// The same for the same path on every boot, unless another export has it, since file handles contain it.
// An export of this path to other clients keeps the one it has.
std::string choose_fsid(const std::string& path, const std::vector<host::ActiveExport>& active);

}  // namespace nfsordma::setup
