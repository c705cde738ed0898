#include <fmt/format.h>

#include "base/process.h"
#include "base/ranges.h"
#include "base/text.h"
#include "doctor/case.h"
#include "doctor/preflight.h"
#include "setup/planner.h"
#include "setup/templates.h"

namespace nfsordma::setup {
namespace {

constexpr const char* conf_file = "/etc/nfs.conf.d/50-nfsordma.conf";
constexpr const char* threads_file = "/etc/nfs.conf.d/51-nfsordma-threads.conf";
constexpr const char* listener_file = "/etc/systemd/system/nfs-server.service.d/nfsordma-listener.conf";
constexpr const char* block_size_file = "/etc/systemd/system/nfs-server.service.d/nfsordma.conf";

std::uint16_t choose_port(const Planner& planner, const ServerRequest& request) {
  const config::ConfiguredListener& listener = planner.host().listener.or_empty();
  if (request.port || !planner.is_lasting()) {
    return request.port.value_or(default_port(Transport::rdma));
  }
  const auto named = listener.rdma_port ? parse_number(listener.rdma_port->value) : std::nullopt;
  const bool is_port = named > 0U && named <= UINT16_MAX;
  return listener.port.value_or(is_port ? static_cast<std::uint16_t>(*named) : default_port(Transport::rdma));
}

void confirm_with_nfsconf(std::uint16_t port) {
  const auto answer = Fact<std::string>::from([] { return output_of({"nfsconf", "--get", "nfsd", "rdma-port"}, 20s); });
  if (trim(answer.or_empty()) != std::to_string(port)) {
    throw check_failed(
        fmt::format("this host's nfs-utils does not read {}", conf_file),
        fmt::format("Put rdma=y and rdma-port={} under [nfsd] in /etc/nfs.conf, and run setup again.", port));
  }
}

void refuse_if_overridden(Planner& planner, const std::string& content, std::uint16_t port) {
  host::Tree afterwards = planner.tree();
  afterwards.pretend(conf_file, content);
  const config::ConfiguredListener listener =
      config::configured_listener(config::read_nfs_conf(afterwards), afterwards);
  if (listener.port != port && listener.rdma) {
    const config::Setting& rdma = listener.rdma.value();
    const host::Line line = (rdma.is_true() ? listener.rdma_port.value_or(rdma) : rdma).line;
    planner.refuse(check_failed(
        fmt::format("{} is read after {}, and its `{}` would override it", line.where(), conf_file, trim(line.text)),
        "Remove that line, and run setup again. It is not setup's to change."));
  }
}

// For a release of nfs-utils that reads no drop-in of nfs.conf.
void add_listener_after_start(Planner& planner, std::uint16_t port) {
  if (planner.may_write_units(
          fmt::format("write `rdma {}` to {} once the NFS server has started.", port, host::portlist_path))) {
    planner.ensure_file(listener_file, render("listener.conf", fmt::arg("port", port)),
                        "Listen on RDMA whenever the server starts");
  }
}

void make_listener_last(Planner& planner, std::uint16_t port) {
  const config::ConfiguredListener& now = planner.host().listener.or_empty();
  const bool is_ours = now.rdma && now.rdma->line.file == conf_file;
  if (now.port == port && !now.is_legacy()) {
    planner.rely_on_file(conf_file);
    return;
  }
  if (now.port && now.port != port && !is_ours) {
    planner.refuse(check_failed(
        fmt::format("{} asks for RDMA on port {}, and nfs.conf can name only one", now.rdma->line.where(), *now.port),
        "Leave out --port to use that one, or change that file."));
  }
  if (const auto* hook = first_of(planner.host().boot_commands, [](const host::Line& line) {
        return mentions(line.text, {"portlist"}) && line.file != listener_file;
      })) {
    planner.refuse(check_failed(fmt::format("{} adds a listener by hand. Beside the one from setup that would fail at "
                                            "boot, and could take the server down",
                                            hook->where()),
                                "Remove that line, and run setup again. It is not setup's to change."));
  }
  // One that setup wrote still works after an upgrade, and must not get a second beside it.
  if (!planner.host().reads_drop_ins || planner.tree().shows(listener_file)) {
    add_listener_after_start(planner, port);
    return;
  }
  if (now.port && is_ours) {
    planner.warn(
        fmt::format("nfs.conf can name only one port, so the listener on {} ends when the server next restarts. Its "
                    "clients must move to port {} by then.",
                    *now.port, port));
  }
  if (now.rdma && !is_ours && !now.rdma->is_true()) {
    planner.note(
        fmt::format("{} has `{}`, which {} overrides.", now.rdma->line.where(), trim(now.rdma->line.text), conf_file));
  }
  const std::string content = render("nfs.conf", fmt::arg("port", port));
  refuse_if_overridden(planner, content, port);
  Change* change = planner.ensure_file(conf_file, content, "Listen on RDMA whenever the server starts");
  if (change != nullptr && host::has_program(planner.tree(), "nfsconf")) {
    change->confirm = [port] { confirm_with_nfsconf(port); };
  }
}

void make_server_last(Planner& planner) {
  if (!planner.may_write_units("start the NFS server.")) {
    return;
  }
  const std::string unit =
      fmt::format("{}/systemd/system/nfs-server.service",
                  planner.tree().shows("/usr/lib/systemd/system/nfs-server.service") ? "/usr/lib" : "/lib");
  if (any_of(planner.host().enabled_units.or_empty(), host::is_nfs_server_unit)) {
    planner.rely_on(EnableUnit{fmt::format("{}/multi-user.target.wants/nfs-server.service", host::unit_directory)});
  } else if (host::has_program(planner.tree(), "pacemakerd")) {
    planner.note_not_lasting(
        "nfs-server is not enabled, and setup leaves it so, because Pacemaker may be what starts it.");
  } else {
    planner.enable_unit(unit, "multi-user.target", "Start the NFS server at boot");
  }
}

void plan_start(Planner& planner) {
  if (planner.host().serves_with_ganesha()) {
    planner.refuse(cannot_test("this host serves NFS with Ganesha, and setup knows only the kernel's server"));
  }
  if (host::has_program(planner.tree(), "pacemakerd") && !planner.host().server->is_running) {
    planner.refuse(check_failed("the NFS server is not running, and setup does not start it on a host with Pacemaker",
                                "Start it, through the cluster if that owns it, and run setup again."));
  }
  if (planner.ensure(StartNfsServer{}, "Start the NFS server") != nullptr && !planner.host().has_systemd) {
    planner.refuse(cannot_test("the NFS server is not running, and without systemd setup cannot start it",
                               "Start it as this host starts its services, and run setup again."));
  }
}

void plan_block_size(Planner& planner, std::uint64_t bytes) {
  if (bytes < 4_KiB || bytes > 4_MiB || (bytes & (bytes - 1)) != 0) {
    throw bad_input("--max-block-size must be a power of two from 4k to 4m", "Linux clients use at most 1m.");
  }
  const auto before = planner.host().max_block_size;  // It is 0 until the server first starts.
  SetBlockSize step{bytes, before == 0U ? std::nullopt : before};
  if (const SetBlockSize* earlier = planner.earlier(step)) {
    step.original = earlier->original ? earlier->original : earlier->before;
  }
  if (planner.ensure(step, fmt::format("Restart the server, to move up to {} in one call", format_bytes(bytes))) !=
      nullptr) {
    if (planner.host().server->is_running && !planner.situation().may_restart) {
      planner.refuse(check_failed(
          "changing max_block_size needs a restart of the NFS server, and its clients would stall for the grace period",
          "Add --restart when that is acceptable."));
    }
    planner.note("Existing mounts keep their rsize and wsize until they are mounted again.");
  }
  if (planner.may_write_units(
          fmt::format("write {} to {} before the NFS server starts.", bytes, host::block_size_path))) {
    planner.ensure_file(block_size_file, render("block-size.conf", fmt::arg("bytes", bytes)),
                        "Set it whenever the server starts");
  }
}

void make_threads_last(Planner& planner, std::uint64_t threads) {
  const std::string content = render("threads.conf", fmt::arg("threads", threads));
  host::Tree afterwards = planner.tree();
  afterwards.pretend(threads_file, content);
  if (const auto setting = config::read_nfs_conf(afterwards).find("nfsd", "threads");
      setting && setting->value != std::to_string(threads)) {
    planner.refuse(
        check_failed(fmt::format("{} is read after {}, and would override it", setting->line.where(), threads_file),
                     "Change that line instead. It is not setup's to change."));
  }
  planner.ensure_file(threads_file, content, "Start that many whenever the server starts");
}

void plan_value(Planner& planner, ServerValue what, std::uint64_t value) {
  const SetServerValue step = step_to(planner.situation(), what, value);
  const bool is_threads = what == ServerValue::threads;
  if (planner.ensure(step, fmt::format(fmt::runtime(is_threads ? "Run {} nfsd threads"
                                                               : "Grant {} credits to each RDMA connection"),
                                       value)) != nullptr &&
      !is_threads) {
    planner.note(
        "Existing connections keep their credits. Linux's client takes at most 128, unless its "
        "sunrpc.rdma_slot_table_entries is raised.");
  }
  if (is_threads && planner.is_lasting() && planner.host().reads_drop_ins) {
    make_threads_last(planner, value);
  } else if (planner.may_write_units(
                 fmt::format("write {} to {} once the NFS server has started.", value, step.path()))) {
    planner.ensure_file(fmt::format("{}/nfs-server.service.d/nfsordma-{}.conf", host::unit_directory, name_of(what)),
                        render("server-value.conf", fmt::arg("value", value), fmt::arg("path", step.path()),
                               fmt::arg("when", is_threads ? "Post" : "Pre")),
                        "Set that whenever the server starts");
  }
}

// A server that has only TCP gets no RDMA listener by that.
Plan plan_values_alone(Planner& planner, const ServerRequest& request) {
  if (!SetServerValue{ServerValue::threads}.in_force(planner.tree())) {
    planner.refuse(cannot_test("the NFS server is not running", "Start it, or run `nfsordma setup server` first."));
  }
  if (request.values.contains(ServerValue::credits)) {
    planner.ensure_rpcrdma("svcrdma", "Load the NFS server's RDMA transport");
  }
  std::vector<std::string> set;
  for (const auto& [what, value] : request.values) {
    plan_value(planner, what, value);
    set.push_back(fmt::format("{} {}", value, name_of(what)));
  }
  return planner.finish(fmt::format("The NFS server has {}.", join(set, " and ")));
}

std::vector<std::string> netdevs_of_clients(const survey::Survey& host, const ServerRequest& request) {
  if (!request.exported) {
    return doctor::Case{.host = host, .is_server = true}.nfs_path();
  }
  std::vector<std::string> netdevs;
  for (const host::InterfaceAddress& own : host.addresses.or_empty()) {
    if (const auto clients = Subnet::parse(request.exported->clients); clients && clients->overlaps(own.subnet())) {
      add_once(netdevs, own.netdev);
    }
  }
  return netdevs;
}

void warn_of_secure_exports(Planner& planner) {
  std::vector<config::Export> exports = planner.host().active_exports.or_empty();
  append(exports, planner.host().export_files.or_empty().exports);
  for (const Change& change : planner.plan().to_do()) {
    if (const auto* added = std::get_if<AddExport>(&change.step)) {
      exports.push_back({added->path, added->clients, config::ExportOptions(added->options)});
    }
  }
  std::set<std::string> concerned;
  for (const config::Export& each : exports) {
    if (each.options.relies_on_secure_ports()) {
      concerned.insert(fmt::format("{} (to {})", each.path, each.client));
    }
  }
  planner.warn(
      "The listener serves every export of this host. Linux takes every RDMA request as coming from a privileged port, "
      "so the export option `secure` does not hold back a client's ordinary users there." +
      (concerned.empty() ? "" : fmt::format(" That concerns {}.", join({concerned.begin(), concerned.end()}, ", "))));
}

}  // namespace

SetServerValue step_to(const Situation& situation, ServerValue what, std::uint64_t value) {
  SetServerValue step{what, value};
  step.before = step.in_force(situation.tree);
  const Change* earlier = find_held(situation.journal, step.subject());
  step.original = earlier == nullptr ? step.before : std::get<SetServerValue>(earlier->step).original;
  return step;
}

Plan plan_server(const Situation& situation, const ServerRequest& request) {
  Planner planner(situation);
  const std::uint16_t port = choose_port(planner, request);
  if (planner.is_lasting() && planner.host().owner == survey::Owner::truenas) {
    planner.refuse(
        check_failed("this host is managed as TrueNAS is: it deletes /etc/nfs.conf.d, and its NFS server does not "
                     "start beside a file in /etc/exports.d",
                     "Use its own settings for NFS over RDMA and for shares. To try RDMA until its NFS service next "
                     "restarts, add --temporary."));
  }
  if (planner.host().owner == survey::Owner::container) {
    planner.refuse(
        cannot_test("this host's NFS server was started from a container, or by tools that are not installed",
                    "Configure it there. For RDMA, its nfs.conf needs rdma=y and rdma-port=20049 under [nfsd]."));
  }
  planner.require_program("exportfs", host::Package::nfs_server);
  if (!request.values.empty() && !request.exported && !request.port && !request.block_size && !request.tos) {
    return plan_values_alone(planner, request);
  }
  planner.ensure_rpcrdma("svcrdma", "Load the NFS server's RDMA transport");
  if (planner.is_lasting()) {
    make_listener_last(planner, port);
    for (const doctor::Finding& finding : doctor::findings_on(planner.host(), {"listener.address"})) {
      if (finding.status != doctor::Status::pass && !finding.evidence.empty()) {
        planner.note_not_lasting(
            fmt::format("{} That comes from {}.", finding.summary, finding.evidence.front().source));
      }
    }
  }
  make_server_last(planner);
  // Before the listener: a server that starts with one already there opens no TCP port.
  plan_start(planner);
  const std::string exported = request.exported ? " " + plan_export(planner, *request.exported) : "";
  if (request.block_size) {
    plan_block_size(planner, *request.block_size);
  }
  for (const auto& [what, value] : request.values) {
    plan_value(planner, what, value);
  }
  const std::string classed =
      request.tos ? " " + plan_tos(planner, *request.tos, netdevs_of_clients(planner.host(), request)) : "";
  if (request.tos) {
    planner.note("The client's ToS serves both directions of a mount, so run `nfsordma setup client --tos` there too.");
  }
  const bool listens_anew =
      planner.ensure(AddListener{port}, fmt::format("Listen on RDMA port {}, beside TCP", port)) != nullptr;
  if (listens_anew ||
      any_of(planner.plan().to_do(), [](const Change& each) { return std::holds_alternative<AddExport>(each.step); })) {
    warn_of_secure_exports(planner);
    for (const survey::SurveyedPort& each : planner.host().ports.or_empty()) {
      planner.note_firewall(each.driver, each.netdevs.empty() ? "" : each.netdevs.front(), port);
    }
    planner.note("NFSv3 also needs rpcbind and rpc.mountd over TCP, and `compare` needs TCP port 2049.");
  }
  return planner.finish(fmt::format("The NFS server listens on RDMA port {}.{}{}", port, exported, classed));
}

}  // namespace nfsordma::setup
