#include "doctor/verification.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/files.h"
#include "base/isolate.h"
#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

constexpr Duration call_timeout = 5s;

// A path that is a mount point as it is spelled needs no lookup, which a dead server would hold up.
std::vector<std::string> open_paths(const std::vector<std::string>& given) {
  const auto mounts = host::read_nfs_mounts();
  const std::string here = host::Tree().link_target("/proc/self/cwd");
  std::vector<std::string> paths = given;
  for (std::string& path : paths) {
    path = normal_path(path.starts_with('/') ? path : fmt::format("{}/{}", here, path));
  }
  const auto open = [&](std::size_t index) {
    if (any_of(mounts, [&](const host::NfsMount& mount) { return mount.path() == paths[index]; })) {
      return Json(paths[index]);
    }
    open_file(given[index] + "/.", O_PATH);  // Triggers its automount.
    return Json(resolve_path(given[index]));
  };
  std::size_t index = 0;
  for (const Outcome& outcome : run_together(given.size(), open, call_timeout)) {
    if (!outcome.error) {
      paths[index] = decode<std::string>(outcome.result);
    } else if (outcome.error->code() == ENOENT || outcome.error->code() == ENOTDIR) {
      throw bad_input(os_error(outcome.error->code(), "open", given[index]).what(), "verify takes mount points.");
    }
    ++index;
  }
  return paths;
}

std::optional<std::string> folder_named_in(const host::NfsMount& mount, const std::vector<std::string>& named,
                                           const host::Survey& host) {
  const std::string* path = first_of(named, [&](const std::string& each) {
    return host::mount_holding(*host.mount_table, each).value_or(host::Mounted{}).path == mount.path();
  });
  return path == nullptr ? std::nullopt : std::optional(path->substr(mount.path().size()));
}

}  // namespace

Exit Verification::exit_status() const {
  const Exit exit = doctor::exit_status(findings);
  const bool unproved = any_of(findings, [](const Finding& each) {
    return each.status == Status::unknown && is_one_of(each.id, {"mount.transport", "mount.answers", "mount.data"});
  });
  return mounts.empty() || (exit == Exit::ok && unproved) ? Exit::cannot_test : exit;
}

Verification verify(const std::vector<std::string>& paths, std::optional<Transport> expected) {
  const std::vector<std::string> named = open_paths(paths);
  const host::Survey host = host::survey_mounts({});
  Findings not_nfs;
  std::vector<std::string> chosen;
  for (const std::string& path : named) {
    const auto holder = host::mount_holding(*host.mount_table, path);
    if (holder && holder->is_nfs()) {
      add_once(chosen, holder->path);
    } else {
      not_nfs.fail("{} is not an NFS mount.", path)
          .seen("/proc/self/mountinfo", holder ? holder->path + " " + holder->type : "");
    }
  }
  Verification result;
  for (const host::NfsMount& mount : *host.mounts) {
    if (named.empty() || contains(chosen, mount.path()) || any_of(named, [&](const std::string& path) {
          return contains(chosen, path) && lies_within(mount.path(), path);
        })) {
      add_once(chosen, mount.path());
      const host::MountRequest* request = host.requests.or_empty().behind(mount.path());
      result.mounts.push_back({mount, request == nullptr ? std::nullopt : std::optional(request->options.text()),
                               request == nullptr ? std::nullopt : std::optional(request->line.where()),
                               host::mounts_sharing(mount, *host.mounts)});
    }
  }

  Case about{.host = host,
             .is_client = true,
             .answers = host::call_mounts(chosen, call_timeout),
             .expected = expected,
             .if_not_mounted = Status::fail};
  if (!named.empty()) {
    about.only_mounts = chosen;
    append(*about.only_mounts, named);
  }
  for (VerifiedMount& each : result.mounts) {
    each.answered = any_of(*about.answers,
                           [&](const auto& answer) { return answer.path == each.mount.path() && answer.code == 0; });
    each.named_folder = folder_named_in(each.mount, named, host);
  }
  std::vector<Rule> rules = mount_rules();
  append(rules, request_rules());
  result.findings = not_nfs.take("mount.present");
  append(result.findings, apply_rules(rules, {about}));
  return result;
}

}  // namespace nfsordma::doctor
