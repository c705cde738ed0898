#pragma once

#include <string>
#include <vector>

#include "base/handle.h"
#include "counters/mountstats.h"
#include "host/mount_table.h"

namespace nfsordma::counters {

// For the caller's present mount namespace. A process that has changed its identity may no longer open this.
Fd open_mountstats();

// Reads the counters of one NFS mount.
class MountstatsReader {
 public:
  MountstatsReader(host::Mounted mounted, Fd mountstats)
      : mounted_(std::move(mounted)), mountstats_(std::move(mountstats)) {}

  const host::Mounted& mounted() const { return mounted_; }
  MountCounters counters() const;

 private:
  host::Mounted mounted_;
  Fd mountstats_;
};

// The paths of the other mounts that use the same NFS client, and so the same connections.
std::vector<std::string> mounts_sharing(const host::Mounted& ours, const std::vector<host::Mounted>& table);

}  // namespace nfsordma::counters
