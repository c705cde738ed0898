#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "counters/mountstats.h"
#include "host/mount_options.h"
#include "host/tree.h"

namespace nfsordma::mount {

// An NFS mount as the kernel has it.
struct NfsMount {
  counters::MountCounters counters;
  host::MountOptions options;
  host::MountOptions flags;  // ro, nosuid and their kin.
  dev_t device = 0;
  std::string type;                      // "nfs", "nfs4". Empty if it is not known.
  host::Line read_ahead;                 // In KiB.
  std::optional<std::size_t> parent;     // The index of the nearest NFS mount above it.
  std::vector<std::string> shared_with;  // The first few others on the same NFS client, and so the same connections.
  std::size_t sharers = 0;               // How many there are.
  bool joined = false;                   // Whether the first of those made the connections.

  const std::string& path() const { return counters.path; }
  // By its connections: "rdma", "tcp", or "rdma+tcp" if they differ.
  std::string transport() const;
  bool is_rdma() const { return transport() == "rdma"; }
  // Those that have ever connected.
  unsigned connections() const;
  std::string version() const { return options.version().value_or(""); }
  std::string address() const { return options.value("addr").value_or(""); }
  std::string source() const;  // Docker leaves the host out of the one that the kernel lists.
  std::optional<std::uint64_t> size_of(const char* option) const {
    return parse_number(options.value(option).value_or(""));
  }
  std::string sharers_text() const;  // "/a, /b and 40 more"
};

// In the order of mounting, without those that a later mount hides. It touches no file system.
std::vector<NfsMount> read_nfs_mounts(const host::Tree& tree = {});

}  // namespace nfsordma::mount
