#pragma once

#include <string>

// The files of mounts/, which the build compiles in.
namespace nfsordma::setup {

std::string default_export_options();
std::string default_mount_options();

}  // namespace nfsordma::setup
