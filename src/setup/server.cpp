#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "host/mount_options.h"
#include "host/nfs_server.h"
#include "setup/exports.h"
#include "setup/plan.h"
#include "verbs/endpoint.h"

namespace nfsordma::setup {
namespace {

constexpr Duration exportfs_timeout = 30s;
constexpr Duration service_timeout = 90s;

bool listens_on(std::uint16_t port) {
  const auto listeners = host::read_listeners();
  return std::find(listeners.begin(), listeners.end(), host::Listener{"rdma", port}) != listeners.end();
}

std::optional<host::ActiveExport> find_export(const std::string& path, const std::string& clients) {
  for (const host::ActiveExport& active : host::read_active_exports()) {
    if (active.path == path && active.client == clients) {
      return active;
    }
  }
  return std::nullopt;
}

// "192.0.2.0/24:/srv", "[2001:db8::]/64:/srv"
std::string exportfs_argument(const AddExport& step) {
  const auto [address, prefix] = split_once(step.clients, '/');
  const bool ipv6 = address.find(':') != std::string_view::npos;
  return fmt::format("{}:{}", ipv6 ? fmt::format("[{}]{}", address, step.clients.substr(address.size())) : step.clients,
                     step.path);
}

// With -i, exportfs takes no options from /etc/exports, and leaves every other export as it is.
std::vector<std::string> export_command(const AddExport& step) {
  return {"exportfs", "-i", "-o", step.options, exportfs_argument(step)};
}

// nfsd tells file systems apart by device or UUID. One without a block device has neither for certain.
bool needs_fsid(const std::string& path) {
  constexpr unsigned zfs_magic = 0x2fc12fc1;
  struct stat status {};
  struct statfs file_system {};
  check(::stat(path.c_str(), &status), "open", path);
  check(::statfs(path.c_str(), &file_system), "open", path);
  const auto type = static_cast<unsigned>(file_system.f_type);
  return major(status.st_dev) == 0 && type != BTRFS_SUPER_MAGIC && type != zfs_magic;
}

void plan_export(Plan& plan, const ExportRequest& request) {
  AddExport step{resolve_path(request.path), parse_clients(request.clients), export_options(request.options)};
  if (printable(step.path) != step.path) {
    throw bad_input(fmt::format("the path {} holds a control character, or is not UTF-8", step.path));
  }
  if (!is_folder(step.path)) {
    throw bad_input(fmt::format("there is no folder {} to export", step.path),
                    "Make it first, and let the clients' users write to it.");
  }
  plan.outcome += fmt::format(" It exports {} to {}.", step.path, step.clients);
  const auto active = host::read_active_exports();
  bool exported_without_fsid = false;
  for (const host::ActiveExport& other : active) {
    if (other.path == step.path && covers(other.client, step.clients)) {
      plan.notes.push_back(fmt::format(
          "It is already exported to {}, and that export stays as it is{}. `exportfs -v` shows its options.",
          other.client, request.options.empty() ? "" : ", so --options was not applied"));
      return;
    }
  }
  for (const host::ActiveExport& other : active) {
    if (other.path == step.path && may_be_outranked(other.client) && request.options.empty()) {
      throw bad_input(
          fmt::format(
              "{} is already exported to {}, and an export to {} would override its options for any client in both",
              step.path, other.client, step.clients),
          "To add only the listener, leave out PATH. To export it anyway, say how with --options.");
    }
    exported_without_fsid =
        exported_without_fsid || (other.path == step.path && !host::MountOptions(other.options).has("fsid"));
  }
  if (needs_fsid(step.path) && !exported_without_fsid && !host::MountOptions(step.options).has("fsid")) {
    step.options += ",fsid=" + choose_fsid(step.path, active);
  }
  if (struct stat status{};
      ::stat(step.path.c_str(), &status) == 0 && status.st_uid == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    plan.notes.push_back(
        fmt::format("Only root may write to it, and a client's root counts as nobody. For a folder that is just for "
                    "testing, run: {}",
                    shell_command({"chown", "nobody", step.path})));
  }
  plan.changes.push_back({step, fmt::format("Export {} to {}", step.path, step.clients)});
}

}  // namespace

std::string StartNfsServer::command() { return "systemctl start nfs-server"; }

void StartNfsServer::apply() {
  run_program({"systemctl", "start", "nfs-server"}, service_timeout);
  if (!host::nfs_server_is_running()) {
    throw check_failed("the nfs-server service is active, but the kernel runs no NFS server",
                       "Run: systemctl restart nfs-server");
  }
}

void StartNfsServer::revert() { run_program({"systemctl", "stop", "nfs-server"}, service_timeout); }

std::string AddListener::command() const { return fmt::format("echo 'rdma {}' > {}", port, host::portlist_path); }

void AddListener::apply() const {
  // Starting the server adds it, if nfs.conf asks for it.
  if (listens_on(port)) {
    return;
  }
  try {
    write_control_file(host::portlist_path, fmt::format("rdma {}\n", port));
  } catch (const Error& error) {
    const bool taken = error.code() == EADDRINUSE || error.code() == EADDRNOTAVAIL;
    throw cannot_test(fmt::format("the NFS server cannot listen on RDMA port {}: {}", port,
                                  taken ? "something else has that port" : errno_text(error.code())),
                      taken ? "`rdma resource show cm_id` shows what." : "`dmesg` may say why.");
  }
  if (!listens_on(port)) {
    throw check_failed(
        fmt::format("the kernel accepted RDMA port {}, but {} does not list it", port, host::portlist_path));
  }
}

std::string AddExport::command() const { return shell_command(export_command(*this)); }

void AddExport::apply() const {
  // Starting the server adds it, if /etc/exports has it, and then its options stand.
  if (find_export(path, clients)) {
    return;
  }
  try {
    // exportfs also exits with 0 when it finds that the kernel cannot export the file system.
    const std::string complaint = run_program(export_command(*this), exportfs_timeout);
    if (!complaint.empty() || !find_export(path, clients)) {
      throw cannot_test(
          fmt::format("cannot export {}: {}", path, complaint.empty() ? "exportfs does not list it" : complaint));
    }
  } catch (const Error& error) {
    const bool misspelled = std::string_view(error.what()).find("unknown keyword") != std::string_view::npos;
    throw misspelled ? bad_input(error.what(), "exports(5) lists the options. None of them selects RDMA.") : error;
  }
}

void AddExport::revert() const {
  if (find_export(path, clients)) {
    run_program({"exportfs", "-u", exportfs_argument(*this)}, exportfs_timeout);
  }
}

Plan plan_server(const std::optional<ExportRequest>& request, std::uint16_t port) {
  Plan plan{.outcome = fmt::format("The NFS server listens on RDMA port {}.", port)};
  plan.require(verbs::require_device);
  plan.require_program("exportfs", "nfs-kernel-server", "nfs-utils");
  plan.load_module("svcrdma", "rpcrdma", "Load the NFS server's RDMA transport");
  // Before the listener: a server that starts with one already there opens no TCP port.
  if (!host::nfs_server_is_running()) {
    plan.require_program("systemctl", "systemd", "systemd");
    plan.changes.push_back({StartNfsServer{}, "Start the NFS server"});
  }
  if (request) {
    plan_export(plan, *request);
  }
  if (!listens_on(port)) {
    plan.changes.push_back({AddListener{port}, fmt::format("Listen on RDMA port {}, beside TCP", port)});
    plan.notes.emplace_back(
        "The listener serves every export of this host. Linux takes every RDMA request as coming from a privileged "
        "port, so the "
        "export option `secure` does not hold back a client's ordinary users there.");
  }
  return plan;
}

}  // namespace nfsordma::setup
