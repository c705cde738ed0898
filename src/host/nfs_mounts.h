#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "host/mount_options.h"
#include "host/mountstats.h"
#include "host/tree.h"

namespace nfsordma::host {

inline constexpr const char* mountstats_path = "/proc/self/mountstats";

// An NFS mount as the kernel has it.
struct NfsMount {
  MountCounters counters;
  MountOptions options;

  const std::string& path() const { return counters.path; }
  // By its connections: "rdma", "tcp", or "rdma+tcp" if they differ.
  std::string transport() const;
  bool is_rdma() const { return transport() == "rdma"; }
  // Those that have ever connected.
  unsigned connections() const;
  std::string version() const { return options.version().value_or(""); }
  std::string address() const { return options.value("addr").value_or(""); }
};

// In the order of mounting, without those that a later mount hides. It touches no file system.
std::vector<NfsMount> read_nfs_mounts(const Tree& tree = {});

// The others that use the same NFS client, and so the same connections.
std::vector<std::string> mounts_sharing(const NfsMount& ours, const std::vector<NfsMount>& all);

// What came of one statfs, which always goes to the server.
struct MountAnswer {
  std::string path;
  int code = 0;               // An errno. ETIMEDOUT if no answer came.
  std::uint64_t calls = 0;    // The rise of the mount's own count of such calls,
  std::uint64_t replies = 0;  // and of the replies on its connections.

  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("errno", self.code);
    field("calls", self.calls);
    field("replies", self.replies);
  }
};

// All at once, so that any number of dead servers costs one timeout. It triggers no automount.
std::vector<MountAnswer> call_mounts(const std::vector<std::string>& paths, Duration timeout);

}  // namespace nfsordma::host
