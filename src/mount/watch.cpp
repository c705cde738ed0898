#include "mount/watch.h"

#include <fcntl.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/files.h"

namespace nfsordma::mount {
namespace {

constexpr const char* mountstats_path = "/proc/self/mountstats";

// The port is left out. The table shows the one asked for, which a captured NFSv4 mount does not use.
auto client_of(const host::Mounted& mounted) {
  return std::tuple(mounted.options.value("addr"), mounted.options.version(), mounted.options.protocol());
}

}  // namespace

Fd open_mountstats() { return open_file(mountstats_path, O_RDONLY); }

host::MountCounters Watch::counters() const {
  check(::lseek(mountstats_.get(), 0, SEEK_SET), "rewind", mountstats_path);
  const auto mounts = host::parse_mountstats(read_to_end(mountstats_, mountstats_path));
  // The last mount on a path is the one on top.
  const auto found =
      std::find_if(mounts.rbegin(), mounts.rend(), [&](const auto& each) { return each.path == mounted_.path; });
  if (found == mounts.rend()) {
    throw cannot_test(fmt::format("{} is no longer mounted", mounted_.source));
  }
  return *found;
}

std::vector<std::string> mounts_sharing(const host::Mounted& ours, const std::vector<host::Mounted>& table) {
  std::vector<std::string> paths;
  for (const host::Mounted& other : table) {
    if (other.is_nfs() && other.path != ours.path && client_of(other) == client_of(ours)) {
      paths.push_back(other.path);
    }
  }
  return paths;
}

}  // namespace nfsordma::mount
