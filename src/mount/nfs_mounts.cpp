#include "mount/nfs_mounts.h"

#include <fmt/format.h>

#include "base/fact.h"
#include "base/path_index.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/mount_table.h"

namespace nfsordma::mount {
namespace {

// Naming them all for each would take the square of their number.
constexpr std::size_t most_sharers_named = 10;

std::string keep_nfs_mounts(std::string_view mountstats) {
  bool in_nfs = false;
  return host::keep_lines(mountstats, [&](std::string_view line) {
    if (line.starts_with("device ") || line.starts_with("no device ")) {
      in_nfs = mentions(line, {"with fstype nfs ", "with fstype nfs4 "});
    }
    return in_nfs;
  });
}

void find_relatives(std::vector<NfsMount>& mounts) {
  const PathIndex index(mounts);
  std::map<std::string, std::vector<NfsMount*>> by_client;
  for (NfsMount& mount : mounts) {
    if (const NfsMount* parent = index.above(mount.path())) {
      mount.parent = parent - mounts.data();
    }
    by_client[host::client_key(mount.options)].push_back(&mount);
  }
  for (const auto& [key, group] : by_client) {
    for (NfsMount* mount : group) {
      mount->sharers = group.size() - 1;
      mount->joined = mount != group.front();
      for (auto other = group.begin(); mount->shared_with.size() < std::min(mount->sharers, most_sharers_named);
           ++other) {
        if (*other != mount) {
          mount->shared_with.push_back((*other)->path());
        }
      }
    }
  }
}

}  // namespace

std::string NfsMount::transport() const {
  std::vector<std::string> protocols;
  for (const counters::ConnectionCounters& connection : counters.connections) {
    add_once(protocols, connection.protocol);
  }
  return protocols.empty() ? options.protocol().value_or("") : join(protocols, "+");
}

unsigned NfsMount::connections() const {
  return static_cast<unsigned>(std::count_if(counters.connections.begin(), counters.connections.end(),
                                             [](const auto& each) { return each.connects > 0 || each.calls > 0; }));
}

std::string NfsMount::source() const {
  return counters.source.starts_with(":/") ? ExportName{address(), counters.source.substr(1)}.text() : counters.source;
}

std::string NfsMount::sharers_text() const {
  return join(shared_with, ", ") +
         (sharers > shared_with.size() ? fmt::format(" and {} more", sharers - shared_with.size()) : "");
}

std::vector<NfsMount> read_nfs_mounts(const host::Tree& tree) {
  const auto table = Fact<std::vector<host::Mounted>>::from([&] { return host::read_mount_table(tree); });
  const PathIndex holders(table.or_empty());
  const auto all = counters::parse_mountstats(tree.read(counters::mountstats_path, keep_nfs_mounts).value_or(""));
  const PathIndex stacked(all);
  std::vector<NfsMount> mounts;
  for (const counters::MountCounters& counters : all) {
    const host::Mounted* holder = holders.at_or_above(counters.path);
    const bool is_nfs = holder != nullptr && holder->is_nfs();
    if (stacked.last_at(counters.path) != &counters ||
        (holder != nullptr && holder->path == counters.path && !is_nfs)) {
      continue;
    }
    NfsMount& mount = mounts.emplace_back(NfsMount{counters, host::MountOptions(counters.options)});
    // mountstats leaves out the flags and the server's address.
    if (is_nfs) {
      mount.flags = holder->flags;
      mount.device = holder->device;
      mount.type = holder->type;
      mount.options.set("addr", holder->options.value("addr"));
    } else {
      mount.options.set("addr", ExportName::match(counters.source).value_or(ExportName{}).host);
    }
  }
  find_relatives(mounts);
  return mounts;
}

}  // namespace nfsordma::mount
