#include <sys/statfs.h>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/files.h"
#include "base/isolate.h"
#include "base/process.h"
#include "base/text.h"
#include "doctor/preflight.h"
#include "mount/private_mount.h"
#include "mount/watch.h"
#include "setup/plan.h"
#include "setup/templates.h"

namespace nfsordma::setup {
namespace {

std::optional<host::Mounted> mounted_at(const std::string& path) {
  auto found = host::mount_holding(host::read_mount_table(), path);
  return found && found->path == path ? found : std::nullopt;
}

// A later option would win anyway, but two spellings of one thing confuse whoever reads the mount command.
host::MountOptions client_options(const std::string& extra, const Address& server) {
  const host::MountOptions asked(extra);
  if (words(extra).size() > 1 || printable(extra) != extra || asked.has("bg")) {
    throw bad_input(fmt::format("cannot mount with the options '{}'", extra),
                    "Write them as in nfs(5), with commas and no spaces, and leave out `bg`.");
  }
  if (asked.protocol().value_or("rdma") != "rdma") {
    throw bad_input(
        fmt::format("the options '{}' ask for {}, and this command mounts over RDMA", extra, *asked.protocol()));
  }
  host::MountOptions options(default_mount_options());
  if (asked.has("port")) {
    options.remove({"port"});
  }
  options = host::MountOptions(options.text() + "," + extra);
  options.set_transport(Transport::rdma, server.is_ipv6());
  return options;
}

mount::Target test_target(const ExportName& source, const Address& server, host::MountOptions options) {
  options.remove({"hard", "sharecache", "ro"});
  return {source, server, mount::Spec::parse(options.text())};
}

// mount.nfs blames most faults on the wrong thing. A private mount meets the same fault, and gets its errno.
void explain_failure(const MountExport& step) {
  const mount::Target target = test_target(step.source, resolve(step.source.host), host::MountOptions(step.options));
  run_isolated([&](Pulse& pulse) {
    pulse.begin("mounting " + step.source.text(), mount::mount_timeout);
    const mount::PrivateMount rehearsal(target, mount::mount_timeout);
  });
}

Error captured_by(const std::string& version, const std::vector<std::string>& paths) {
  return check_failed(
      fmt::format("this mount would use TCP, because NFS {} keeps one transport for each server, and {} uses TCP",
                  version,
                  paths.empty() ? "a mount of it that is not visible here" : "the mount at " + join(paths, ", ")),
      fmt::format("Unmount that first, or mount with another version: --options vers={}",
                  version == "4.1" ? "4.2" : "4.1"));
}

void refuse_capture(const Address& server, const std::string& version) {
  const host::Mounted over_tcp{
      .options = host::MountOptions(fmt::format("addr={},vers={},proto=tcp", server.host(), version))};
  if (const auto paths = mount::mounts_sharing(over_tcp, host::read_mount_table()); version != "3" && !paths.empty()) {
    throw captured_by(version, paths);
  }
}

// statfs always goes to the server, so it must show on a connection, and every connection must be RDMA.
void prove_rdma(const host::Mounted& mounted) {
  run_isolated([&](Pulse& pulse) {
    pulse.begin("asking the server about " + mounted.path, mount::mount_timeout);
    const mount::Watch watch(mounted, mount::open_mountstats());
    const auto replies_over_rdma = [&] {
      std::uint64_t replies = 0;
      for (const host::ConnectionCounters& connection : watch.counters().connections) {
        if (connection.protocol != name_of(Transport::rdma)) {
          throw captured_by(mounted.options.version().value_or(""),
                            mount::mounts_sharing(mounted, host::read_mount_table()));
        }
        replies += connection.replies;
      }
      return replies;
    };
    const std::uint64_t before = replies_over_rdma();
    struct statfs status {};
    check(::statfs(mounted.path.c_str(), &status), "reach the server of", mounted.path);
    if (replies_over_rdma() <= before) {
      throw check_failed(fmt::format("a call on {} did not show in the counters of its RDMA connection", mounted.path));
    }
  });
}

bool is_rdma_mount_of(const host::Mounted& mounted, const ExportName& source, const Address& server) {
  const auto its_source = ExportName::match(mounted.source);
  return mounted.is_nfs() && its_source && its_source->path == source.path &&
         mounted.options.value("addr") == server.host() && mounted.options.protocol() == name_of(Transport::rdma);
}

// Looking at a path can hang, if it lies on a hard mount of a dead server.
std::string resolve_safely(const std::string& path) {
  return run_isolated([&](Pulse& pulse) {
    pulse.begin("opening " + path, mount::mount_timeout);
    std::string resolved = resolve_path(path);
    if (!mounted_at(resolved) && path_exists(resolved) && (!is_folder(resolved) || !list_folder(resolved).empty())) {
      throw bad_input(
          fmt::format("the mount point {} is not an empty folder, and a mount would hide what it holds", resolved));
    }
    return resolved;
  });
}

// retry=0, or mount.nfs would try again for two minutes.
std::vector<std::string> mount_command(const MountExport& step) {
  return {"mount", "-t", "nfs", "-o", "retry=0," + step.options, "--source", step.source.text(), "--target", step.path};
}

}  // namespace

std::string MountExport::command() const {
  return shell_command({"mount", "-t", "nfs", "-o", options, source.text(), path});
}

void MountExport::apply() const {
  try {
    run_program(mount_command(*this), mount::mount_timeout);
  } catch (const Error& error) {
    if (error.code() != ETIMEDOUT) {
      explain_failure(*this);
    }
    throw;
  }
  const auto mounted = mounted_at(path);
  if (!mounted || !mounted->is_nfs()) {
    throw check_failed(fmt::format("mount reported success, but {} is no NFS mount", path));
  }
  prove_rdma(*mounted);
}

void MountExport::revert() const {
  // By host, since NFSv4 lists the path with its symbolic links resolved.
  const auto mounted = mounted_at(path);
  if (mounted && mounted->is_nfs() && ExportName::match(mounted->source).value_or(ExportName{}).host == source.host) {
    run_program({"umount", "--no-canonicalize", path}, mount::mount_timeout);
  }
}

Plan plan_client(const ExportName& source, const std::string& path, const std::string& options) {
  if (printable(path + source.text()) != path + source.text()) {
    throw bad_input(fmt::format("{} or {} holds a control character, or is not UTF-8", source.text(), path));
  }
  const Address server = resolve(source.host);
  const host::MountOptions wanted = client_options(options, server);
  const std::string mount_point = resolve_safely(path);
  Plan plan{.outcome = fmt::format("{} is mounted on {}, and its counters show that it uses RDMA.", source.text(),
                                   mount_point)};

  if (const auto mounted = mounted_at(mount_point)) {
    if (!is_rdma_mount_of(*mounted, source, server)) {
      throw bad_input(
          fmt::format(
              "{} is already mounted on {}{}", mounted->source, mount_point,
              mounted->is_nfs() ? ", over " + mounted->options.protocol().value_or("an unknown transport") : ""),
          "Unmount it first, or choose another mount point.");
    }
    prove_rdma(*mounted);
    if (!options.empty()) {
      plan.notes.push_back("The mount exists, so --options was not applied. Unmount it first to change these: " +
                           mounted->options.text());
    }
    return plan;
  }

  plan.require_program("mount.nfs", "nfs-common", "nfs-utils");
  plan.load_module("xprtrdma", "rpcrdma", "Load the NFS client's RDMA transport");
  for (const std::string& folder : missing_folders(mount_point)) {
    plan.changes.push_back({MakeFolder{folder}, "Make the mount point"});
  }
  plan.changes.push_back({MountExport{source, mount_point, wanted.text()}, "Mount over RDMA, and prove it"});
  plan.require([&] { doctor::require_listener(test_target(source, server, wanted)); });
  if (const auto version = wanted.version()) {
    refuse_capture(server, *version);
  }
  return plan;
}

}  // namespace nfsordma::setup
