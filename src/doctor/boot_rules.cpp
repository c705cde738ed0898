#include "base/files.h"
#include "config/volumes.h"
#include "doctor/rule.h"

// What works now, and would not after a reboot. That is a warning: it may be meant, or someone else's job.
namespace nfsordma::doctor {
namespace {

using host::Line;

void check_device_lasts(const Case& about, Findings& out) {
  if (about.host.in_container) {
    return;  // The host makes its devices, with units that cannot be seen from here.
  }
  for (const survey::SurveyedPort& port : *about.host.ports) {
    if (!port.is_software() || port.netdevs.empty()) {
      continue;
    }
    about.host.enabled_units.require();
    const std::string& netdev = port.netdevs.front();
    if (const Line* maker = host::find_device_maker(about.host.boot_commands, netdev)) {
      out.pass("{} is made again at boot.", port.device).seen(*maker);
    } else {
      out.warn("Nothing makes {} again after a reboot.", port.device)
          .seen(host::unit_directory, "no enabled unit adds the device")
          .run({"nfsordma", "setup", port.driver, netdev});
    }
  }
}

// A unit that needs an RDMA device when it starts, and tries only once.
struct Dependent {
  std::string unit;
  std::string what;
  Line line;
  std::vector<std::string> after;
};

// A listener on every address takes up the devices that come later.
std::vector<Dependent> dependents_of(const Case& about, const survey::SurveyedPort& port) {
  const survey::Survey& host = about.host;
  std::vector<Dependent> dependents;
  const auto bound = host.conf.or_empty().find("nfsd", "host");
  if (about.is_server && bound && !mentions(bound->value, {"0.0.0.0"}) && bound->value != "::" &&
      host.listener.or_empty().port && boot_command(about, {"nfsdctl"}) != nullptr) {
    const std::string unit = "nfs-server.service";
    dependents.push_back(
        {unit, "the NFS server, which nfsdctl binds to its address", bound->line,
         host.unit_orders.contains(unit) ? host.unit_orders.at(unit).after : std::vector<std::string>()});
  }
  for (const config::MountRequest& request : host.requests.or_empty().requests) {
    const host::Route* route =
        first_of(host.routes, [&](const auto& each) { return each.host == request.source.host; });
    // Proxmox tries its storages again and again.
    if (about.is_client && request.is_rdma() && request.at_boot && !request.is_retried &&
        request.origin != config::MountRequest::Origin::proxmox &&
        (route == nullptr || contains(port.netdevs, route->netdev))) {
      dependents.push_back(
          {host::unit_name_for(request.path) + ".mount", "the mount of " + request.path, request.line, request.after});
    }
  }
  return dependents;
}

// remote-fs.target is not among these: it comes after the mounts, and so does not hold them back.
bool comes_first(const std::string& unit, const host::UnitOrder& order, const Dependent& dependent) {
  const char* own_stage = dependent.unit.ends_with(".mount") ? "remote-fs-pre.target" : "nfs-kernel-server.service";
  return contains(transformed(dependent.after, host::template_of), unit) ||
         any_of(order.before, [&](const std::string& later) {
           return is_one_of(
               later, {dependent.unit, own_stage, "network-online.target", "network.target", "network-pre.target"});
         });
}

void judge_order(const Case& about, const survey::SurveyedPort& port, const Line& maker, const Dependent& dependent,
                 Findings& out) {
  const bool is_script = mentions(maker.file, {"rc.local", "/cron"});
  const std::string unit = maker.file.ends_with("rc.local") ? "rc-local.service" : name_of_file(maker.file);
  const auto order = about.host.unit_orders.find(unit);
  const Line* mounts_itself = boot_command(about, {"mount -a"});
  if ((!is_script && !unit.ends_with(".service")) ||
      (mounts_itself != nullptr && mounts_itself->file == maker.file && dependent.line.file == "/etc/fstab")) {
    return;  // udev and a network manager's hooks run before the network is online.
  }
  if (!is_script && order == about.host.unit_orders.end()) {
    out.unknown("The saved tree does not say when {} runs.", unit);
  } else if (comes_first(unit, is_script ? host::UnitOrder() : order->second, dependent)) {
    out.pass("{} is made before {}.", port.device, dependent.what).seen(maker);
  } else {
    Finding& finding =
        out.warn(
               "Nothing orders {}, which makes {}, before {}. On a boot where the device comes late, that "
               "gets no RDMA and is not tried again.",
               is_script ? maker.file : unit, port.device, dependent.what)
            .seen(maker)
            .seen(dependent.line);
    if (is_script) {
      finding.advise("Remove that command, and let setup make the device.")
          .run({"nfsordma", "setup", port.driver, port.first_netdev()});
    } else {
      finding
          .advise("Add Before={} under [Unit] in {}{}. Then run:", dependent.unit, maker.file,
                  contains(order->second.after, dependent.unit) ? ", and take that unit out of its After=" : "")
          .run("systemctl daemon-reload");
    }
  }
}

void check_order(const Case& about, Findings& out) {
  for (const survey::SurveyedPort& port : *about.host.ports) {
    const Line* maker =
        port.is_software() ? host::find_device_maker(about.host.boot_commands, port.first_netdev()) : nullptr;
    for (const Dependent& dependent : maker == nullptr ? std::vector<Dependent>() : dependents_of(about, port)) {
      judge_order(about, port, *maker, dependent, out);
    }
  }
}

void check_listener_lasts(const Case& about, Findings& out) {
  const auto ports = about.host.server->ports("rdma");
  if (ports.empty()) {
    return;
  }
  const Line* hook = boot_command(about, {"portlist", "--rdma"});
  if (const config::ConfiguredListener& listener = *about.host.listener; listener.port) {
    out.pass("The listener comes back when the server restarts.").seen(listener.rdma->line);
  } else if (hook != nullptr && (!about.host.reads_drop_ins || hook->file.ends_with("/nfsordma-listener.conf"))) {
    out.pass("The listener comes back at boot.").seen(*hook);
  } else if (hook != nullptr) {
    out.warn("The listener depends on {}, and not on nfs.conf.", hook->where())
        .seen(*hook)
        .advise("Remove that command, and then run `{}`.", listener_command(ports.front()));
  } else if (listener.is_certain) {
    out.warn("The RDMA listener will be gone after a restart of the NFS server. Hard mounts will then hang.")
        .seen("/etc/nfs.conf", "no working rdma=y and rdma-port")
        .run(listener_command(ports.front()));
  }
}

void check_server_lasts(const Case& about, Findings& out) {
  if (!about.host.server->is_running || !about.host.has_systemd || about.host.owner == survey::Owner::truenas ||
      about.host.owner == survey::Owner::container) {
    return;
  }
  if (any_of(*about.host.enabled_units, host::is_nfs_server_unit)) {
    out.pass("The NFS server starts at boot.").seen("nfs-server.service", "enabled");
  } else {
    out.warn("The NFS server does not start at boot, unless a cluster manager starts it.")
        .seen("nfs-server.service", "not enabled")
        .run("systemctl enable nfs-server");
  }
}

void check_exports_last(const Case& about, Findings& out) {
  const PathIndex in_files(about.host.export_files.or_empty().exports);
  std::vector<Evidence> loose;
  for (const config::Export& active : *about.host.active_exports) {
    about.host.export_files.require();
    const auto& written = in_files.at(active.path);
    const Evidence in_etab{active.line.where(), active.path + " " + active.client};
    if (written.empty()) {
      loose.push_back(in_etab);
    } else if (!is_name(active.client) &&
               !any_of(written, [&](const auto* each) { return each->client == active.client; })) {
      out.warn(
             "{} is exported to {}, but the exports files name only other clients. `exportfs -a` never removes an "
             "export.",
             active.path, active.client)
          .seen(in_etab)
          .advise("If the export is left over, run `{}`. Otherwise add it to an exports file.",
                  shell_command({"exportfs", "-u", config::exportfs_argument(active.client, active.path)}));
    }
  }
  if (!loose.empty()) {
    out.warn("Some exports are in no file, so a reboot or `exportfs -r` drops them.")
        .advise(
            "Unless a cluster manager owns them, add them to /etc/exports. If setup made them, run setup again without "
            "--temporary.")
        .evidence = loose;
  }
}

void check_mounts_last(const Case& about, Findings& out) {
  for (const mount::NfsMount& mount : about.host.mounts.or_empty()) {
    // The kernel mounts a submount again by itself.
    const bool is_made_for_us = mount.parent || !config::owner_of_mount(mount.path()).empty();
    if (mount.is_rdma() && !is_made_for_us && about.host.requests->find(mount.path()) == nullptr &&
        !about.host.requests->bind_mounts.contains(mount.path())) {
      out.warn("Nothing mounts {} again after a reboot.", mount.path())
          .seen("/etc/fstab", "no entry, and no mount unit")
          .run({"nfsordma", "setup", "client", mount.source(), mount.path()});
    }
  }
  for (const config::MountRequest& request : about.host.requests->requests) {
    if (!request.is_rdma() || !request.at_boot || request.origin == config::MountRequest::Origin::proxmox) {
      continue;
    }
    if (request.options.has("nofail") || request.options.has("bg")) {
      out.pass("{} is mounted at boot, and does not delay the boot if its server is down.", request.path)
          .seen(request.line);
    } else {
      out.warn("The boot waits for {} whenever its server is down.", request.path)
          .seen(request.line)
          .advise("Add nofail to the mount's options. Add RequiresMountsFor= to the services that need the mount.");
    }
  }
}

void check_shutdown(const Case& about, Findings& out) {
  for (const mount::StatfsResult& answer : about.answers.or_empty()) {
    if (about.host.has_systemd && answer.code == ETIMEDOUT) {
      out.warn(
             "A shutdown now would wait to unmount {}, whose server does not answer. systemd allows that 90 s by "
             "default.",
             answer.path)
          .seen("statfs " + answer.path, errno_text(answer.code))
          .advise(
              "If the server will not come back, detach the mount first. That loses what was not yet written, and may "
              "itself take minutes to return. "
              "x-systemd.mount-timeout=30 in fstab shortens such a wait.")
          .run({"umount", "--lazy", "--no-canonicalize", "--internal-only", answer.path});
    }
  }
}

}  // namespace

std::vector<Rule> boot_rules() {
  using enum Rule::For;
  return {{"boot.device", "that the device comes back", any, check_device_lasts},
          {"boot.order", "that the device comes before what needs it", any, check_order},
          {"boot.listener", "that the listener comes back", server, check_listener_lasts},
          {"boot.server", "that the server starts at boot", server, check_server_lasts},
          {"boot.exports", "that the exports come back", server, check_exports_last},
          {"boot.mounts", "that the mounts come back", client, check_mounts_last},
          {"boot.shutdown", "that a shutdown would not wait", client, check_shutdown}};
}

}  // namespace nfsordma::doctor
