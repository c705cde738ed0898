#include "base/files.h"
#include "config/volumes.h"
#include "doctor/rule.h"

// Whether each export shows the file systems that it is meant to.
namespace nfsordma::doctor {
namespace {

using config::Export;
using host::Mounted;

constexpr std::size_t most_mounts_named = 10;

std::vector<config::LocalMount> wanted_mounts(const survey::Survey& host) {
  std::vector<config::LocalMount> wanted = host.requests.or_empty().local_mounts;
  for (const config::MountRequest& request : host.requests.or_empty().requests) {
    if (request.at_boot) {
      wanted.push_back({request.path, request.line, true, request.mount_command()});
    }
  }
  std::erase_if(wanted, [](const config::LocalMount& each) { return each.path == "/"; });
  return wanted;
}

using Entries = PathIndex<config::LocalMount>;

// The entry that should hold a path and is not mounted, even if a bind mount leads there. Null if there is none.
const config::LocalMount* missing_disk(const std::string& path, const Entries& entries,
                                       const PathIndex<Mounted>& mounts, unsigned binds = 4) {
  const config::LocalMount* entry = entries.at_or_above(path);
  const Mounted* holder = mounts.at_or_above(path);
  if (entry == nullptr || holder == nullptr || holder->path.size() > entry->path.size()) {
    return nullptr;
  }
  if (holder->path != entry->path) {
    return entry;
  }
  return entry->bound.empty() || binds == 0 ? nullptr : missing_disk(entry->bound, entries, mounts, binds - 1);
}

void report_missing_disk(const config::LocalMount& disk, const std::string& path, Status status, Findings& out) {
  out.add(disk.at_boot ? status : Status::warn,
          "{} is not mounted, so {} serves the directory beneath it. Clients see no data there, their old "
          "handles are stale, and what they write fills another disk.",
          disk.path, path)
      .seen(disk.line)
      .advise(
          "Mount it, and then any bind mount of it. The export option mountpoint={} keeps this from happening again.",
          disk.path)
      .run(disk.command)
      .run("exportfs -f");
}

// exportfs also takes a subvolume of btrfs for a mount point, and follows links. Neither shows in the mount table.
void judge_guard(const Export& entry, const std::string& guarded, const Entries& entries,
                 const PathIndex<Mounted>& mounts, Findings& out) {
  const Mounted* holder = mounts.at_or_above(guarded);
  if (holder == nullptr || holder->path == guarded) {
    return;
  }
  const bool is_certain = !entries.at(guarded).empty() || (guarded == entry.path && holder->type != "btrfs");
  out.add(is_certain ? Status::fail : Status::unknown,
          "{} is exported only while {} is mounted, and no mount is there.", entry.path, guarded)
      .seen(entry.line.where(), "mountpoint")
      .advise("Mount the file system, and run `exportfs -f`.");
}

void check_mounted(const Case& about, Findings& out) {
  if (about.host.in_container || about.host.exports().empty()) {
    return;
  }
  const auto wanted = wanted_mounts(about.host);
  const PathIndex entries(wanted);
  const PathIndex mounts(*about.host.mount_table);
  const PathIndex exported(about.host.exports());
  std::set<std::string> judged;
  std::set<const config::LocalMount*> reported;  // One disk can hold thousands of exports.
  for (const Export& each : about.host.exports()) {
    if (!judged.insert(each.path).second) {
      continue;
    }
    if (const auto guard = each.options.value("mountpoint")) {
      judge_guard(each, guard->empty() ? each.path : normal_path(*guard), entries, mounts, out);
    } else if (const auto* disk = missing_disk(each.path, entries, mounts);
               disk != nullptr && reported.insert(disk).second) {
      report_missing_disk(*disk, "the export of " + each.path, Status::fail, out);
    }
  }
  for (const config::LocalMount& below : wanted) {
    const Export* above = exported.above(below.path);
    const auto* disk = above != nullptr && below.at_boot && above->options.has("crossmnt")
                           ? missing_disk(below.path, entries, mounts)
                           : nullptr;
    if (disk != nullptr && reported.insert(disk).second) {
      report_missing_disk(*disk, fmt::format("{}, in the export of {},", below.path, above->path), Status::warn, out);
    }
  }
  if (out.empty() && any_of(judged, [&](const std::string& path) { return entries.at_or_above(path) != nullptr; })) {
    out.pass("Every disk that should hold an export is mounted.").seen("/proc/self/mountinfo", "has them");
  }
}

bool holds_data(const Mounted& mounted) {
  return !is_one_of(mounted.type,
                    {"proc", "sysfs", "tmpfs", "devtmpfs", "devpts", "autofs", "overlay", "nsfs", "squashfs", "ramfs",
                     "rpc_pipefs", "nfsd", "fuse.lxcfs", "fuse.gvfsd-fuse", "fuse.portal"}) &&
         !mentions(mounted.path, {"/.zfs/", "/.snapshots"}) && !mounted.path.starts_with("/boot") &&
         config::owner_of_mount(mounted.path).empty();
}

void check_mounts_below(const Case& about, Findings& out) {
  const std::vector<Export>& exports = about.host.exports();
  if (exports.empty()) {
    return;
  }
  const PathIndex exported(exports);
  const PathIndex mounts(*about.host.mount_table);
  std::set<std::string> on_the_way;  // NFSv4 crosses into each mount that leads to an export.
  for (const Export& each : exports) {
    for (std::string path = parent_of(each.path); path.size() > 1 && on_the_way.insert(path).second;) {
      path = parent_of(path);
    }
  }
  std::map<std::string, std::vector<std::string>> hidden;  // By export.
  for (const Mounted& mounted : *about.host.mount_table) {
    const Export* nearest = exported.above(mounted.path);
    if (nearest == nullptr || on_the_way.contains(mounted.path) || !holds_data(mounted) ||
        mounts.above(mounted.path) != mounts.at_or_above(nearest->path) || mounts.last_at(mounted.path) != &mounted) {
      continue;
    }
    const auto shows_it = [&](const Export* outer) {
      return outer->options.has("crossmnt") || any_of(exported.at(mounted.path), [&](const Export* inner) {
               return config::covers(inner->client, outer->client) != false ||
                      config::covers(outer->client, inner->client) != false;
             });
    };
    if (!any_of(exported.at(nearest->path), shows_it)) {
      hidden[nearest->path].push_back(mounted.path);
    }
  }
  for (const auto& [path, below] : hidden) {
    Finding& finding =
        out.warn("Clients of {} see an empty directory at {}{}, because an export ends where another mount begins.",
                 path, below.front(), below.size() > 1 ? fmt::format(" and {} more", below.size() - 1) : "")
            .seen(exported.last_at(path)->line.where(), "no crossmnt")
            .advise(
                "If clients should see it, export it to them too. Or add crossmnt to the export of {}, which exports "
                "every mount below it.",
                path);
    for (const std::string& each : std::span(below).first(std::min(below.size(), most_mounts_named))) {
      finding.seen("/proc/self/mountinfo", each);
    }
  }
}

}  // namespace

std::vector<Rule> disk_rules() {
  using enum Rule::For;
  return {{"export.mounted", "that the exported disks are mounted", server, check_mounted},
          {"export.below", "for mounts below the exports", server, check_mounts_below}};
}

}  // namespace nfsordma::doctor
