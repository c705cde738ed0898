#pragma once

#include <string>
#include <vector>

#include "host/nfs_server.h"

// The words of one export, checked so that they can never mean a second one.
namespace nfsordma::setup {

// An address or a network in CIDR form. Returns it as exportfs lists it.
std::string parse_clients(const std::string& text);

// Whether an etab client ("*", an address, a network) includes every address of `clients`.
bool covers(const std::string& existing, const std::string& clients);

// Whether a new export to a network could take clients from this one: exports(5) ranks networks above patterns,
// netgroups and Kerberos flavours, and nothing here can tell whom those match.
bool may_be_outranked(const std::string& existing);

// mounts/export.options, and then the user's, which win.
std::string export_options(const std::string& extra);

// The same for the same path on every boot, unless another export has it, since file handles contain it.
// An export of this path to other clients keeps the one it has.
std::string choose_fsid(const std::string& path, const std::vector<host::ActiveExport>& active);

}  // namespace nfsordma::setup
