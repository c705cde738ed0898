#include "verify/verification.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/files.h"
#include "base/isolate.h"
#include "doctor/rule.h"

namespace nfsordma::verify {
namespace {

constexpr Duration call_timeout = 5s;

// A path that is a mount point as it is spelled needs no lookup, which a dead server would hold up.
std::vector<std::string> open_paths(const std::vector<std::string>& given, const host::Tree& tree) {
  const auto mounts = mount::read_nfs_mounts(tree);
  const std::string here = tree.link_target("/proc/self/cwd");
  const PathIndex mount_points(mounts);
  std::vector<std::string> paths;
  std::vector<std::size_t> unknown;
  for (const std::string& path : given) {
    paths.push_back(normal_path(path.starts_with('/') ? path : fmt::format("{}/{}", here, path)));
    if (mount_points.at(paths.back()).empty()) {
      unknown.push_back(paths.size() - 1);
    }
  }
  const auto open = [&](std::size_t turn) {
    open_file(given[unknown[turn]] + "/.", O_PATH);  // Triggers its automount.
    return Json(resolve_path(given[unknown[turn]]));
  };
  std::size_t turn = 0;
  for (const ChildResult& child : run_together(unknown.size(), open, call_timeout)) {
    const std::size_t index = unknown[turn++];
    if (!child.error) {
      paths[index] = decode<std::string>(child.result);
    } else if (child.error->code() == ENOENT || child.error->code() == ENOTDIR) {
      throw bad_input(os_error(child.error->code(), "open", given[index]).what(), "verify takes mount points.");
    }
  }
  return paths;
}

// For each NFS mount that holds a named path, the first such path. Any other path is a failure.
std::map<std::string, std::string> paths_by_mount(const std::vector<std::string>& named, const survey::Survey& host,
                                                  doctor::Findings& not_nfs) {
  const PathIndex table(*host.mount_table);
  std::map<std::string, std::string> paths;
  for (const std::string& path : named) {
    const host::Mounted* holder = table.at_or_above(path);
    if (holder != nullptr && holder->is_nfs()) {
      paths.try_emplace(holder->path, path);
    } else {
      not_nfs.fail("{} is not an NFS mount.", path)
          .seen("/proc/self/mountinfo", holder == nullptr ? "" : holder->path + " " + holder->type);
    }
  }
  return paths;
}

bool is_beneath_one_of(const std::set<std::string>& named, const mount::NfsMount& mount, const survey::Survey& host) {
  for (auto parent = mount.parent; parent; parent = (*host.mounts)[*parent].parent) {
    if (named.contains((*host.mounts)[*parent].path())) {
      return true;
    }
  }
  return false;
}

}  // namespace

Exit Verification::exit_status() const {
  const Exit exit = doctor::exit_status(findings);
  const bool unproved = any_of(findings, [](const doctor::Finding& each) {
    return each.status == doctor::Status::unknown &&
           is_one_of(each.id, {"mount.transport", "mount.answers", doctor::mount_data_id});
  });
  return mounts.empty() || (exit == Exit::ok && unproved) ? Exit::cannot_test : exit;
}

Verification verify(const std::vector<std::string>& paths, std::optional<Transport> expected, const host::Tree& tree) {
  const std::vector<std::string> named = open_paths(paths, tree);
  const survey::Survey host = survey::survey_mounts(tree);
  doctor::Findings not_nfs;
  const auto named_in = paths_by_mount(named, host, not_nfs);
  std::set<std::string> asked_about(named.begin(), named.end());
  std::vector<std::string> chosen;
  Verification result;
  for (const mount::NfsMount& mount : *host.mounts) {
    const auto path = named_in.find(mount.path());
    if (named.empty() || path != named_in.end() || is_beneath_one_of(asked_about, mount, host)) {
      chosen.push_back(mount.path());
      VerifiedMount& each = result.mounts.emplace_back(VerifiedMount{mount});
      if (const config::MountRequest* request = host.requests.or_empty().behind(mount.path())) {
        each.asked = request->options.text();
        each.asked_in = request->line.where();
      }
      if (path != named_in.end()) {
        each.named_directory = path->second.substr(mount.path().size());
      }
    }
  }

  asked_about.insert(chosen.begin(), chosen.end());
  const doctor::Case about{.host = host,
                           .is_client = true,
                           .answers = mount::statfs_mounts(chosen, call_timeout),
                           .only_mounts = named.empty() ? std::nullopt : std::optional(asked_about),
                           .expected = expected,
                           .if_not_mounted = doctor::Status::fail};
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    result.mounts[index].answered = (*about.answers)[index].code == 0;
  }
  std::vector<doctor::Rule> rules = doctor::mount_rules();
  append(rules, doctor::request_rules());
  result.findings = not_nfs.take(doctor::mount_present_id);
  append(result.findings, doctor::apply_rules(rules, {about}));
  return result;
}

}  // namespace nfsordma::verify
