#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "host/mount_options.h"
#include "host/tree.h"

namespace nfsordma::host {

// A line of mountinfo. Reading it touches no file system, so a dead server cannot hold it up.
struct Mounted {
  std::string source;
  std::string path;
  std::string type;
  MountOptions options;  // Only for NFS. They name the transport in use, not the one asked for.
  MountOptions flags;    // Only for NFS: ro, nosuid and their kin.
  dev_t device = 0;

  bool is_nfs() const { return type == "nfs" || type == "nfs4"; }
};

// In the order of mounting.
std::vector<Mounted> read_mount_table(const Tree& tree = {});

// The mount that a resolved path lies on.
std::optional<Mounted> mount_holding(const std::vector<Mounted>& table, const std::string& path);

// The same, only if it is mounted right there.
std::optional<Mounted> mount_at(const std::vector<Mounted>& table, const std::string& path);

struct FstabEntry {
  std::string source;
  std::string path;
  std::string type;
  std::string options;
};

// By libmount, and so as mount(8) reads it. Nothing for a line that it skips.
std::optional<FstabEntry> parse_fstab_line(const std::string& line);

}  // namespace nfsordma::host
