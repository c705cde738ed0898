#include "verify/verification.h"

#include <fcntl.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/isolate.h"
#include "doctor/rule.h"

namespace nfsordma::verify {
namespace {

// The mount point of the request that holds the path, if that is still to be mounted.
std::optional<std::string> missing_mount_above(const std::string& path, const survey::Survey& host) {
  const PathIndex mounts(host.mounts.or_empty());
  for (const config::MountRequest& request : host.requests.or_empty().requests) {
    if (request.at_boot && lies_within(path, request.path) && mounts.at(request.path).empty()) {
      return request.path;
    }
  }
  return std::nullopt;
}

// A path that is a mount point as it is spelled needs no lookup, which a dead server would hold up.
std::vector<std::string> open_paths(const Request& request, const host::Tree& tree) {
  const std::vector<std::string>& given = request.paths;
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
  for (const ChildResult& child : run_together(unknown.size(), open, request.call_timeout)) {
    const std::size_t index = unknown[turn++];
    if (!child.error) {
      paths[index] = decode<std::string>(child.result);
    } else if (const int code = child.error->code();
               (code == ENOENT || code == ENOTDIR) && !missing_mount_above(paths[index], survey::survey_mounts(tree))) {
      throw bad_input(os_error(code, "open", given[index]).what(), "verify takes mount points.", code);
    }
  }
  return paths;
}

// For each NFS mount that holds a named path, the first such path.
std::map<std::string, std::string> paths_by_mount(const std::vector<std::string>& named, const survey::Survey& host) {
  const PathIndex table(*host.mount_table);
  std::map<std::string, std::string> paths;
  for (const std::string& path : named) {
    if (const host::Mounted* holder = table.at_or_above(path); holder != nullptr && holder->is_nfs()) {
      paths.try_emplace(holder->path, path);
    }
  }
  return paths;
}

// mount.missing speaks of those whose unit is starting.
std::vector<doctor::Finding> find_paths_not_on_nfs(const std::vector<std::string>& named, const survey::Survey& host,
                                                   doctor::Status status) {
  const PathIndex table(*host.mount_table);
  doctor::Findings out;
  for (const std::string& path : named) {
    const host::Mounted* holder = table.at_or_above(path);
    if ((holder == nullptr || !holder->is_nfs()) &&
        !host.starting_mounts.contains(missing_mount_above(path, host).value_or(""))) {
      out.add(status, "{} is not an NFS mount.", path)
          .seen("/proc/self/mountinfo", holder == nullptr ? "" : holder->path + " " + holder->type);
    }
  }
  return out.take(doctor::mount_present_id);
}

bool is_beneath_one_of(const std::set<std::string>& named, const mount::NfsMount& mount, const survey::Survey& host) {
  for (auto parent = mount.parent; parent; parent = (*host.mounts)[*parent].parent) {
    if (named.contains((*host.mounts)[*parent].path())) {
      return true;
    }
  }
  return false;
}

bool lacks_mount(const Verification& verification) {
  return verification.mounts.empty() || any_of(verification.findings, [](const doctor::Finding& each) {
           return !each.is_ignored && is_one_of(each.id, {doctor::mount_present_id, "mount.missing"});
         });
}

Verification verify_once(const Request& request, const host::Tree& tree) {
  const std::vector<std::string> named = open_paths(request, tree);
  const survey::Survey host = survey::survey_mounts(tree);
  const auto named_in = paths_by_mount(named, host);
  std::set<std::string> asked_about(named.begin(), named.end());
  std::vector<std::string> chosen;
  Verification result;
  for (const mount::NfsMount& mount : *host.mounts) {
    const auto path = named_in.find(mount.path());
    if (named.empty() || path != named_in.end() || is_beneath_one_of(asked_about, mount, host)) {
      chosen.push_back(mount.path());
      VerifiedMount& each = result.mounts.emplace_back(VerifiedMount{mount});
      if (const config::MountRequest* entry = host.requests.or_empty().behind(mount.path())) {
        each.asked = entry->options.text();
        each.asked_in = entry->line.where();
      }
      if (path != named_in.end()) {
        each.named_directory = path->second.substr(mount.path().size());
      }
    }
  }

  asked_about.insert(chosen.begin(), chosen.end());
  for (const std::string& path : named) {
    asked_about.insert(missing_mount_above(path, host).value_or(path));
  }
  const doctor::Case about{.host = host,
                           .is_client = true,
                           .answers = mount::statfs_mounts(chosen, request.call_timeout),
                           .only_mounts = named.empty() ? std::nullopt : std::optional(asked_about),
                           .expected = request.expected,
                           .if_not_mounted = doctor::Status::fail,
                           .if_starting = request.wait > 0s ? doctor::Status::fail : doctor::Status::unknown};
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const mount::StatfsResult& answer = (*about.answers)[index];
    result.mounts[index].answered = answer.code == 0 && answer.silent_connections() == 0;
    result.mounts[index].connections = mount::with_tcp_bytes(answer.connections);
  }
  std::vector<doctor::Rule> rules = doctor::mount_rules();
  append(rules, doctor::traffic_rules());
  append(rules, doctor::request_rules());
  // With no mount at all, there was nothing to check.
  result.findings = find_paths_not_on_nfs(
      named, host, chosen.empty() && request.wait == 0s ? doctor::Status::unknown : doctor::Status::fail);
  append(result.findings, doctor::apply_rules(rules, {about}));
  doctor::ignore(result.findings, request.ignored);
  return result;
}

}  // namespace

Exit Verification::exit_status() const {
  const Exit exit = doctor::exit_status(findings);
  const bool unproved = any_of(findings, [](const doctor::Finding& each) {
    return each.weight() == doctor::Status::unknown &&
           is_one_of(each.id, {"mount.missing", "mount.transport", "mount.answers", doctor::mount_data_id});
  });
  return exit == Exit::ok && (mounts.empty() || unproved) ? Exit::cannot_test : exit;
}

Verification verify(const Request& request, const host::Tree& tree) {
  for (const Deadline deadline(request.wait); !deadline.passed();
       pause_for(std::min<Duration>(deadline.remaining(), 1s))) {
    // A mount's maker may be yet to make its mount point.
    if (auto so_far = unless(ENOENT, [&] { return verify_once(request, tree); }); so_far && !lacks_mount(*so_far)) {
      return std::move(*so_far);
    }
  }
  return verify_once(request, tree);
}

}  // namespace nfsordma::verify
