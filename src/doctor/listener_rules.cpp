#include "doctor/rule.h"
#include "nfs/ping.h"

namespace nfsordma::doctor {
namespace {

using host::Line;

bool listens(const Case& about) { return !about.host.rdma_listeners().empty(); }

// Lines that were meant to turn RDMA on, and that nfs-utils does not read that way.
std::vector<host::Remark> near_misses(const Case& about) {
  std::vector<host::Remark> misses;
  for (const host::Remark& ignored : about.host.conf->ignored) {
    if (mentions(lower_case(ignored.line.text), {"rdma", "nfsd"})) {
      misses.push_back(ignored);
    }
  }
  for (const config::Setting& setting : about.host.conf->settings) {
    if (!setting.key.starts_with("rdma") || setting.section == "environment") {
      continue;
    }
    if (setting.section != "nfsd" || !setting.subsection.empty()) {
      misses.push_back({setting.line, fmt::format("is in the section [{}], not [nfsd]", setting.section)});
    } else if (!is_one_of(setting.key, {"rdma", "rdma-port"})) {
      misses.push_back({setting.line, "has a key that nothing reads; the keys are rdma and rdma-port"});
    }
  }
  for (const Line& line : about.host.nfsd_options) {
    if (about.host.listener->origin() != line.file) {
      misses.push_back({line, "is in a variable that the nfs-server service does not pass on"});
    }
  }
  return misses;
}

// A broken configuration is the cause of a missing listener. Beside a listener it only bodes ill for the next boot.
Status config_severity(const Case& about) {
  return listens(about) || about.host.listener->port ? Status::warn : Status::fail;
}

bool has_working_value(const config::Setting& setting) {
  return setting.key == "rdma" ? setting.is_true() : parse_number(setting.value).has_value();
}

void advise_setup(const Case& about, Finding& finding) {
  const config::ConfiguredListener& listener = *about.host.listener;
  // A broken line in a drop-in could override the drop-in that setup writes, so that line has to go first.
  for (const auto& setting : {listener.rdma, listener.rdma_port}) {
    if (!listener.port && setting && setting->line.file.starts_with("/etc/nfs.conf.d/") &&
        !has_working_value(*setting)) {
      finding.rewrite(setting->line, "# " + setting->line.text);
    }
  }
  const auto asked = listener.rdma_port ? parse_number(listener.rdma_port->value) : std::nullopt;
  const bool keeps_asked = about.probe == nullptr && asked > 0 && asked <= UINT16_MAX;
  finding.run(listener_command(keeps_asked ? static_cast<std::uint16_t>(*asked) : about.rdma_port()));
}

void check_ignored_lines(const Case& about, Findings& out) {
  for (const auto& [line, problem] : near_misses(about)) {
    Finding& finding =
        out.add(config_severity(about), "nfs-utils ignores {}, which {}.", line.where(), problem).seen(line);
    if (about.host.listener->port) {
      finding.advise("Remove the line.");
    } else {
      advise_setup(about, finding);
    }
  }
  if (out.empty()) {
    out.pass("nfs-utils reads every line of nfs.conf that is about RDMA.")
        .seen("/etc/nfs.conf", "no such line is ignored");
  }
}

Finding& judge_config(const Case& about, Findings& out) {
  const config::ConfiguredListener& listener = *about.host.listener;
  const Status severity = config_severity(about);
  if (!listener.rdma && listener.rdma_port) {
    return out.add(severity,
                   "nfs.conf sets rdma-port without rdma=y, so the port is never read, and there is no RDMA listener.");
  }
  if (listener.service.empty()) {
    return out.add(severity, "nfs.conf {}.", listener.rdma ? "turns RDMA off" : "does not turn RDMA on");
  }
  if (!listener.is_certain) {
    return out.warn(
        "{} asks for the port named {}, which works only if /etc/services lists that name. Debian does not list "
        "nfsrdma.",
        listener.origin(), listener.service);
  }
  if (!listener.port) {
    return out.add(severity,
                   "{1} asks for the port named {0}, which /etc/services does not list. rpc.nfsd then logs "
                   "\"unable to interpret port name {0}\" and starts without RDMA.",
                   listener.service, listener.origin());
  }
  if (listener.is_legacy() && boot_command(about, {"nfsdctl"}) != nullptr) {
    return out.add(listens(about) ? Status::warn : Status::fail,
                   "nfs.conf gives the port as the value of rdma. nfsdctl starts this server, and ignores that form.");
  }
  return out.pass("{} asks for RDMA on port {}{}.", listener.origin(), *listener.port,
                  listener.is_legacy() ? ", in an old form that rpc.nfsd accepts and nfsdctl ignores" : "");
}

void check_config(const Case& about, Findings& out) {
  const config::ConfiguredListener& listener = *about.host.listener;
  if (!listener.rdma && !listener.rdma_port && (about.host.server || !near_misses(about).empty())) {
    return;  // That is for the rules on ignored lines, the listener and the next boot.
  }
  Finding& finding = judge_config(about, out);
  for (const auto& setting : {listener.rdma, listener.rdma_port}) {
    if (setting) {
      finding.seen(setting->line);
    }
  }
  if (finding.status != Status::pass) {
    advise_setup(about, finding);
  }
}

void check_hook(const Case& about, Findings& out) {
  const Line* hook = boot_command(about, {"portlist"});
  const Line* second = first_of(about.host.boot_commands, [&](const Line& each) {
    return hook != nullptr && each.file != hook->file && mentions(each.text, {"rdma"}) &&
           mentions(each.text, {"portlist"});
  });
  if (hook != nullptr && (about.host.listener->port || second != nullptr)) {
    const Line& extra = about.host.listener->port ? *hook : *second;
    out.warn("Both {} and {} add the listener. The second attempt fails, which can stop the NFS service.",
             about.host.listener->port ? about.host.listener->origin() : hook->where(), extra.where())
        .seen(extra)
        .advise("Remove that command.");
  }
}

// A build of Ganesha shows nowhere whether it has RDMA.
void check_ganesha(const Case& about, Findings& out) {
  const auto& protocols = about.host.ganesha_protocols;
  if (about.probe != nullptr && about.probe->rdma.attempt.worked()) {
    out.pass("Ganesha listens on RDMA port {}.", about.rdma_port()).seen("RPC NULL over RDMA", "answered");
  } else if (protocols && !mentions(lower_case(protocols->text), {"nfsrdma", "rpcrdma"})) {
    out.fail(
           "This host serves NFS with Ganesha, whose Protocols has neither nfsrdma nor rpcrdma, so it makes no RDMA "
           "listener.")
        .seen(*protocols)
        .advise(
            "Add nfsrdma to Protocols in NFS_CORE_PARAM, and restart Ganesha. It must also have been built with RDMA.");
  } else {
    out.warn("This host serves NFS with Ganesha, which supports RDMA only if it was built with that option.")
        .seen(protocols.value_or(Line{"ganesha.nfsd", 0, "running"}))
        .advise("Probe this server from a client host with `nfsordma doctor HOST`.");
  }
}

Finding& judge_listener(const Case& about, Findings& out) {
  const auto ports = about.host.server->ports("rdma");
  if (!about.host.server->is_running) {
    return out.fail("The NFS server is not running.").run(listener_command(about.rdma_port()));
  }
  if (ports.empty()) {
    const config::ConfiguredListener& listener = about.host.listener.or_empty();
    const char* other_cause = boot_command(about, {"nfsdctl"}) == nullptr
                                  ? ""
                                  : " If it has started since then, nfsdctl may have failed to make the listener, as "
                                    "`journalctl -u nfs-server` would show.";
    return (listener.port
                ? out.fail("{0} asks for RDMA, but the server has no RDMA listener. The server reads {0} only when it "
                           "starts, and not on a reload.{1}",
                           listener.origin(), other_cause)
                : out.fail("The NFS server has no RDMA listener, so mount says \"Connection refused\"."))
        .advise("This command adds the listener without a restart.")
        .run(listener_command(about.rdma_port()));
  }
  const std::uint16_t wanted = about.probe == nullptr ? ports.front() : about.rdma_port();
  if (!contains(ports, wanted)) {
    return out.fail("The NFS server listens on RDMA port {}, not {}.", ports.front(), wanted)
        .advise("Mount with port={0}, and give doctor --port {0}.", ports.front());
  }
  return out.pass("The NFS server listens on RDMA port {}. Neither ss nor rpcinfo shows an RDMA listener.", wanted);
}

void check_listener(const Case& about, Findings& out) {
  if (about.host.serves_with_ganesha()) {
    check_ganesha(about, out);
    return;
  }
  std::vector<std::string> lines;
  for (const host::Listener& each : about.host.server->listeners) {
    lines.push_back(fmt::format("{} {}", each.protocol, each.port));
  }
  judge_listener(about, out).seen(host::portlist_path, lines.empty() ? "empty" : join(lines, ", "));
}

// rpc.nfsd binds the RDMA listener to every address, whatever `host=` says. portlist shows no address.
void check_addresses(const Case& about, Findings& out) {
  const auto setting = about.host.conf.or_empty().find("nfsd", "host");
  if (!setting || boot_command(about, {"nfsdctl"}) == nullptr) {
    return;
  }
  std::vector<std::string> bound;
  for (const std::string_view each : split(setting->value, ',')) {
    if (const auto address = Address::parse(std::string(trim(each)))) {
      bound.push_back(address->host());
    } else {
      out.unknown("When nfsdctl starts the server, it binds the RDMA listener only to the addresses of '{}'.",
                  trim(setting->value))
          .advise("Check that one of them is on an RDMA port.")
          .run({"getent", "ahosts", "--", std::string(trim(each))})
          .seen(setting->line);
      return;
    }
  }
  std::vector<std::string> wanted;
  for (const host::InterfaceAddress& own : *about.host.addresses) {
    if (about.probe != nullptr ? own.address.host() == about.own_address()
                               : about.host.port_of(own.netdev) != nullptr && !own.is_link_local()) {
      wanted.push_back(own.address.host());
    }
  }
  if (wanted.empty()) {
    return;
  }
  if (any_of(bound,
             [&](const std::string& each) { return contains(wanted, each) || is_one_of(each, {"0.0.0.0", "::"}); })) {
    out.pass("nfs.conf binds the RDMA listener to an address of an RDMA port.").seen(setting->line);
    return;
  }
  // A listener of portlist or rpc.nfsd answers on every address. The unit runs rpc.nfsd whenever nfsdctl fails, as
  // that of Debian 13 does on Linux 7.
  const bool answers = about.probe != nullptr && about.probe->rdma.attempt.worked();
  out.add(about.probe != nullptr && about.probe->rdma.attempt.code == ECONNREFUSED ? Status::fail : Status::warn,
          "When nfsdctl starts the server, it binds the RDMA listener only to {}. A mount of {} over RDMA then says "
          "\"Connection refused\".{}",
          join(bound, ", "), wanted.front(),
          answers ? " The listener that answers now is older than that line, or was not made by nfsdctl." : "")
      .advise("Add that address, and restart the NFS server when its clients can wait.")
      .rewrite(setting->line, fmt::format("host={},{}", setting->value, wanted.front()))
      .seen(setting->line);
}

void check_block_size(const Case& about, Findings& out) {
  if (const auto size = about.host.max_block_size) {
    out.pass("The server moves at most {} in one call{}.", format_bytes(*size),
             *size < 1_MiB ? ". `nfsordma setup server --max-block-size 1m` raises the limit" : "")
        .seen(host::block_size_path, std::to_string(*size));
  }
}

void check_answer(const Case& about, Findings& out) {
  const survey::Probe& probe = *about.probe;
  const std::string address = fmt::format("RDMA port {}", probe.rdma.port);
  if (probe.rdma.attempt.worked()) {
    out.pass("{} answers over RDMA, with NFS {}.", probe.route.address, join(probe.rdma.versions, ", "))
        .seen(address, "RPC NULL answered");
  } else if (probe.rdma.attempt.code == ECONNREFUSED) {
    out.fail("No NFS server listens on RDMA at {} port {}. The fabric works, since the refusal came over it.",
             probe.route.address, probe.rdma.port)
        .seen(address, probe.rdma.attempt.error)
        .on_server()
        .advise(probe.rdma.port == default_port(Transport::rdma)
                    ? "An appliance may need a setting or a licence for NFS over RDMA."
                    : "NFS over RDMA normally uses port 20049.")
        .run(listener_command(probe.rdma.port));
  } else if (probe.rdma.attempt.code == ECONNABORTED) {
    out.warn("{} has a listener on {}, which rejects nfsordma's probe.", probe.route.address, address)
        .seen(address, probe.rdma.attempt.error)
        .advise("A mount may still work. The server's log may say why the probe was rejected.");
  } else {
    out.unknown("Could not reach the listener: {}.", probe.rdma.attempt.error);
  }
}

void check_versions(const Case& about, Findings& out) {
  const survey::Probe& probe = *about.probe;
  std::vector<std::string> missing = probe.tcp.versions;
  std::erase_if(missing, [&](const std::string& version) { return nfs::may_offer(probe.rdma.versions, version); });
  const std::vector<Evidence> offers{{"over TCP", join(probe.tcp.versions, ", ")},
                                     {"over RDMA", join(probe.rdma.versions, ", ")}};
  if (probe.rdma.attempt.worked() && probe.rdma.versions.empty()) {
    out.fail("The server offers no NFS version over RDMA.").evidence = offers;
  } else if (probe.rdma.attempt.worked() && !missing.empty()) {
    out.warn("The server offers NFS {} over TCP, but not over RDMA.", join(missing, ", "))
        .advise("Mount with vers={}.", probe.rdma.versions.back())
        .evidence = offers;
  }
}

void check_tcp(const Case& about, Findings& out) {
  const survey::Probe& probe = *about.probe;
  if (!probe.rdma.attempt.worked()) {
    return;
  }
  if (contains(probe.rdma.versions, "3") && !probe.listing.worked()) {
    out.add(probe.rdma.versions.size() == 1 ? Status::fail : Status::warn,
            "rpc.mountd does not answer. An NFSv3 mount must reach rpc.mountd over TCP, even with proto=rdma.")
        .seen("MOUNT EXPORT", probe.listing.error)
        .advise("Allow TCP to rpcbind (port 111) and rpc.mountd, or mount with NFSv4.");
  } else if (!probe.tcp.attempt.worked()) {
    out.warn("The server does not answer over TCP, which Kerberos and `compare` need.")
        .seen(fmt::format("TCP port {}", probe.tcp.port), probe.tcp.attempt.error)
        .advise(
            probe.tcp.attempt.code == ECONNREFUSED
                ? "Have it listen on TCP at that address: on Linux, see tcp= and host= in nfs.conf. A firewall that "
                  "rejects port 2049 looks the same."
                : "Allow TCP port 2049 in the firewalls.");
  } else {
    out.pass("The server answers over TCP too, with NFS {}.", join(probe.tcp.versions, ", "))
        .seen(fmt::format("TCP port {}", probe.tcp.port), "RPC NULL answered");
  }
}

}  // namespace

std::vector<Rule> listener_rules() {
  using enum Rule::For;
  return {{"listener.ignored-line", "nfs.conf for ignored lines", server, check_ignored_lines},
          {"listener.config", "what nfs.conf asks for", server, check_config},
          {"listener.hook", "for a second way of adding the listener", server, check_hook},
          {"listener.address", "the addresses of the listener", server, check_addresses},
          {"listener.rdma", "the listener", any_server, check_listener},
          {"listener.block-size", "the largest call", server, check_block_size},
          {"listener.answers", "that the listener answers", probe, check_answer},
          {"listener.versions", "the NFS versions", probe, check_versions},
          {"listener.tcp", "the server's TCP ports", probe, check_tcp}};
}

}  // namespace nfsordma::doctor
