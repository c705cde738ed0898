#pragma once

#include <string>
#include <vector>

#include "base/units.h"

namespace nfsordma::mount {

// What came of one statfs, which always goes to the server.
struct StatfsResult {
  std::string path;
  int code = 0;               // An errno. ETIMEDOUT if no answer came, and ENODATA if there was no time to ask.
  std::uint64_t calls = 0;    // The rise of the mount's own count of such calls,
  std::uint64_t replies = 0;  // and of the replies on its connections.

  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("errno", self.code);
    field("calls", self.calls);
    field("replies", self.replies);
  }
};

// Many at once, so that any number of dead servers costs one timeout. It triggers no automount.
std::vector<StatfsResult> statfs_mounts(const std::vector<std::string>& paths, Duration timeout);

}  // namespace nfsordma::mount
