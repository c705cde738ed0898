#include "host/nfs_mounts.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include "base/files.h"
#include "base/isolate.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/fact.h"
#include "host/mount_table.h"

namespace nfsordma::host {
namespace {

std::string keep_nfs_mounts(std::string_view mountstats) {
  bool in_nfs = false;
  return keep_lines(mountstats, [&](std::string_view line) {
    if (line.starts_with("device ") || line.starts_with("no device ")) {
      in_nfs = mentions(line, {"with fstype nfs ", "with fstype nfs4 "});
    }
    return in_nfs;
  });
}

MountAnswer totals_of(const std::vector<NfsMount>& mounts, const std::string& path) {
  MountAnswer totals{path};
  if (const NfsMount* mount = first_of(mounts, [&](const NfsMount& each) { return each.path() == path; })) {
    totals.calls = mount->counters.operation("FSSTAT").calls + mount->counters.operation("STATFS").calls;
    for (const ConnectionCounters& connection : mount->counters.connections) {
      totals.replies += connection.replies;
    }
  }
  return totals;
}

Json call_statfs(const std::string& path) {
  // Without O_DIRECTORY, this stops at an automount point.
  struct statfs status {};
  check(::fstatfs(open_file(path, O_PATH | O_NOFOLLOW).get(), &status), "reach", path);
  return true;
}

}  // namespace

std::string NfsMount::transport() const {
  std::vector<std::string> protocols;
  for (const ConnectionCounters& connection : counters.connections) {
    add_once(protocols, connection.protocol);
  }
  return protocols.empty() ? options.protocol().value_or("") : join(protocols, "+");
}

unsigned NfsMount::connections() const {
  return static_cast<unsigned>(std::count_if(counters.connections.begin(), counters.connections.end(),
                                             [](const auto& each) { return each.connects > 0 || each.calls > 0; }));
}

std::vector<NfsMount> read_nfs_mounts(const Tree& tree) {
  const auto table = Fact<std::vector<Mounted>>::from([&] { return read_mount_table(tree); });
  std::vector<NfsMount> mounts;
  for (const MountCounters& counters : parse_mountstats(tree.read(mountstats_path, keep_nfs_mounts).value_or(""))) {
    NfsMount mount{counters, MountOptions(counters.options)};
    const auto on_top = mount_holding(table.or_empty(), counters.path);
    if (on_top && on_top->path == counters.path && !on_top->is_nfs()) {
      continue;
    }
    // mountstats leaves the server's address out.
    mount.options.set("addr", on_top && on_top->is_nfs()
                                  ? on_top->options.value("addr")
                                  : ExportName::match(counters.source).value_or(ExportName{}).host);
    std::erase_if(mounts, [&](const NfsMount& earlier) { return earlier.path() == mount.path(); });
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

std::vector<std::string> mounts_sharing(const NfsMount& ours, const std::vector<NfsMount>& all) {
  std::vector<std::string> paths;
  for (const NfsMount& other : all) {
    if (other.path() != ours.path() && share_a_client(ours.options, other.options)) {
      paths.push_back(other.path());
    }
  }
  return paths;
}

std::vector<MountAnswer> call_mounts(const std::vector<std::string>& paths, Duration timeout) {
  const auto before = read_nfs_mounts();
  const auto outcomes = run_together(
      paths.size(), [&](std::size_t index) { return call_statfs(paths[index]); }, timeout);
  const auto after = read_nfs_mounts();
  std::vector<MountAnswer> answers;
  for (const Outcome& outcome : outcomes) {
    const std::string& path = paths[answers.size()];
    const MountAnswer from = totals_of(before, path);
    const MountAnswer to = totals_of(after, path);
    answers.push_back({path, outcome.error ? outcome.error->code() : 0, to.calls - std::min(to.calls, from.calls),
                       to.replies - std::min(to.replies, from.replies)});
  }
  return answers;
}

}  // namespace nfsordma::host
