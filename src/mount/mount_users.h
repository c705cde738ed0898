#pragma once

#include <string>
#include <vector>

#include "host/tree.h"

namespace nfsordma::mount {

// What would make umount say "busy": "tail (process 412)", "the mount at /mnt/data/tmp". It reads only links in /proc,
// so a dead server cannot hold it up.
std::vector<std::string> find_mount_users(const host::Tree& tree, const std::string& mount_point);

}  // namespace nfsordma::mount
