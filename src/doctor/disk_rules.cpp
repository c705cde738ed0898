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
      wanted.push_back({request.path, request.line, true});
    }
  }
  std::erase_if(wanted, [](const config::LocalMount& each) { return each.path == "/"; });
  return wanted;
}

void check_mounted(const Case& about, Findings& out) {
  if (about.host.in_container || about.host.exports().empty()) {
    return;
  }
  const auto wanted = wanted_mounts(about.host);
  const PathIndex entries(wanted);
  const PathIndex mounts(*about.host.mount_table);
  std::set<std::string> judged;
  for (const Export& each : about.host.exports()) {
    const auto guard = each.options.value("mountpoint");
    const config::LocalMount* entry = entries.at_or_above(each.path);
    const std::string guarded = guard && !guard->empty() ? *guard : each.path;
    if (!judged.insert(each.path).second) {
      continue;
    }
    if (guard && mounts.at(guarded).empty()) {
      out.fail("{} is exported only while {} is mounted, and it is not, so the server refuses its clients.", each.path,
               guarded)
          .seen(each.line.where(), "mountpoint")
          .advise("Mount the file system, and run `exportfs -f`.");
    } else if (entry != nullptr && mounts.at(entry->path).empty()) {
      out.add(entry->at_boot ? Status::fail : Status::warn,
              "{} is not mounted, so the export of {} serves the directory beneath it. Clients see no data, their old "
              "handles are stale, and what they write fills another disk.",
              entry->path, each.path)
          .seen(entry->line)
          .advise("Mount it, and give the export the option mountpoint={}, which keeps this from happening again.",
                  entry->path)
          .run(entry->line.file == "/etc/fstab"
                   ? shell_command({"mount", entry->path})
                   : shell_command({"systemctl", "start", host::unit_name_for(entry->path) + ".mount"}))
          .run("exportfs -f");
    } else if (entry != nullptr && judged.size() <= most_mounts_named) {
      out.pass("{} is mounted, and holds the export {}.", entry->path, each.path).seen(entry->line);
    }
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
    for (std::string path = each.path; path.size() > 1 && on_the_way.insert(path).second;) {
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
    if (!any_of(exported.at(nearest->path), [](const Export* each) { return each->options.has("crossmnt"); })) {
      hidden[nearest->path].push_back(mounted.path);
    }
  }
  for (const auto& [path, below] : hidden) {
    Finding& finding =
        out.warn("Clients of {} see an empty directory at {}{}, because an export ends where another mount begins.",
                 path, below.front(), below.size() > 1 ? fmt::format(" and {} more", below.size() - 1) : "")
            .seen(exported.last_at(path)->line.where(), "no crossmnt")
            .advise(
                "If clients should see it, export it too. Or add crossmnt to the export of {}, which exports "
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
