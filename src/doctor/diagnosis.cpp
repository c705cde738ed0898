#include "doctor/diagnosis.h"

#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

constexpr Duration mount_call_timeout = 3s;

// What was asked, and what came of it. Saved trees hold it.
struct Visit {
  std::optional<Role> role;
  std::optional<survey::Probe> probe;
  std::string why_no_server;
  std::vector<mount::StatfsResult> answers;

  static void fields(auto& self, auto& field) {
    field("role", self.role);
    field("probe", self.probe);
    field("why_no_server", self.why_no_server);
    field("mount_answers", self.answers);
  }
};

Visit make_visit(const survey::Survey& host, const Inquiry& inquiry) {
  std::vector<std::string> paths;
  if (inquiry.role != Role::server) {
    for (const mount::NfsMount& mount : host.mounts.or_empty()) {
      paths.push_back(mount.path());
    }
  }
  return {inquiry.role, inquiry.probe ? std::optional(survey::probe(*inquiry.probe)) : std::nullopt,
          inquiry.why_no_server, mount::statfs_mounts(paths, inquiry.timeout.value_or(mount_call_timeout))};
}

// Installing the server starts it, so a running one alone says little. A host that shows neither role gets both.
std::vector<Role> guess_roles(const survey::Survey& host) {
  const config::MountRequests& asked = host.requests.or_empty();
  const config::ExportFiles& files = host.export_files.or_empty();
  const bool mounts = !host.mounts.or_empty().empty() || !asked.requests.empty() || !asked.ignored.empty();
  const bool mounts_rdma = any_of(host.mounts.or_empty(), [](const auto& each) { return each.is_rdma(); }) ||
                           any_of(asked.requests, [](const auto& each) { return each.is_rdma(); });
  const bool exports = !files.exports.empty() || !files.remarks.empty() || !host.active_exports.or_empty().empty();
  const config::NfsConf& conf = host.conf.or_empty();
  const bool speaks_of_rdma = !host.nfsd_options.empty() ||
                              any_of(conf.settings, [](const auto& each) { return each.key.starts_with("rdma"); }) ||
                              any_of(conf.ignored, [](const auto& each) { return mentions(each.line.text, {"rdma"}); });
  // Upstream's stock nfs.conf has rdma=y, on clients too.
  const bool may_run = !host.server || host.server->is_running;
  const bool exports_for_rdma = exports && (!mounts_rdma || speaks_of_rdma || !files.remarks.empty());
  const bool serves = !host.rdma_listeners().empty() || (host.serves_with_ganesha() && !mounts_rdma) ||
                      exports_for_rdma || (speaks_of_rdma && may_run && !mounts);
  const bool knows_it_exports_nothing = !exports && host.export_files && host.active_exports;
  if (!serves && (mounts || knows_it_exports_nothing)) {
    return {Role::client};
  }
  return serves && !mounts ? std::vector{Role::server} : std::vector{Role::server, Role::client};
}

std::string mtu_of(const survey::Survey& host, const std::string& netdev) {
  const host::Interface* interface = host.interface(netdev);
  return interface != nullptr && interface->mtu ? std::to_string(*interface->mtu) : "";
}

std::string protocols_of(const survey::SurveyedPort& port) {
  std::vector<std::string> roce_versions;
  for (const host::Gid& gid : port.gids) {
    add_once(roce_versions, replace_all(gid.type, "IB/", ""));
  }
  return port.is_roce() ? join(roce_versions, ", ") : port.protocol();
}

Traits describe_end(const Case& about) {
  const survey::SurveyedPort* used = about.host.port_of(about.netdev());
  const survey::SurveyedPort port = used == nullptr ? survey::SurveyedPort{} : *used;
  return {{"Kernel", about.host.distribution.kernel_release},
          {"Address", about.own_address()},
          {"Interface", about.netdev()},
          {"MTU", mtu_of(about.host, about.netdev())},
          {"RDMA port", used == nullptr ? "none" : fmt::format("{}, {}", port.name(), port.state)},
          {"Provider", port.driver},
          {"Protocol", protocols_of(port)}};
}

// Of the port that the probe used, or else the first.
Traits traits_of(const Case& about) {
  const auto ports = about.host.ports ? about.ports_in_use() : std::vector<survey::SurveyedPort>();
  const survey::SurveyedPort port = ports.empty() ? survey::SurveyedPort{} : ports.front();
  const std::string netdev = about.netdev().empty() ? port.first_netdev() : about.netdev();
  const std::string provider = ports.empty() ? "none" : port.driver;
  return {{"Kernel", about.host.distribution.kernel_release},
          {"Provider", provider},
          {"Port", port.state},
          {"Rate", port.is_software() ? "" : std::string(trim(split_once(port.rate, '(').first))},
          {"MTU", mtu_of(about.host, netdev)}};
}

std::vector<Pairing> pair_ends(const Case& client, const Case& server, const std::vector<Finding>& findings) {
  const Traits theirs = describe_end(server);
  std::vector<Pairing> rows;
  for (const auto& [what, ours] : describe_end(client)) {
    rows.push_back({what, ours, theirs.at(rows.size()).second});
  }
  if (const Finding* access = first_of(findings, [](const Finding& each) { return each.id == "export.access"; })) {
    const char* is_covered = access->status == Status::pass ? "yes" : "no";
    rows.push_back({"Export covers the client", "", access->status == Status::unknown ? "unknown" : is_covered});
  }
  return rows;
}

std::optional<NfsdSummary> summarise_nfsd(const Case& about) {
  const host::NfsServer& server = about.host.server.or_empty();
  return about.is_server && server.is_running
             ? std::optional(NfsdSummary{server.threads, server.credits, about.host.max_block_size})
             : std::nullopt;
}

MountSummary summarise_mount(const mount::NfsMount& mount) {
  MountSummary summary{mount.path(),        mount.transport(),      mount.version(),
                       mount.connections(), mount.size_of("rsize"), mount.size_of("wsize")};
  if (const auto kibibytes = parse_number(mount.read_ahead.text)) {
    summary.read_ahead = *kibibytes * 1_KiB;
  }
  // Over TCP, some kernels count each connect twice.
  for (const counters::ConnectionCounters& each :
       mount.is_rdma() ? mount.counters.connections : decltype(mount.counters.connections)()) {
    summary.reconnects = summary.reconnects.value_or(0) + std::max<std::uint64_t>(each.connects, 1) - 1;
  }
  return summary;
}

}  // namespace

Exit Diagnosis::exit_status() const {
  const Exit exit = doctor::exit_status(findings);
  return exit == Exit::ok && (probe_was_blind || !not_made.empty()) ? Exit::cannot_test : exit;
}

Diagnosis diagnose(const host::Tree& tree, const Inquiry& inquiry) {
  const survey::Survey host = survey::survey(tree);
  const auto visit = survey::ask_json<Visit>(tree, "visit.json", [&] { return make_visit(host, inquiry); });
  const survey::Probe* probe = visit && visit->probe ? &*visit->probe : nullptr;
  Diagnosis diagnosis;
  if (const auto role = inquiry.role ? inquiry.role : visit.or_empty().role) {
    diagnosis.roles = {*role};
  } else {
    diagnosis.roles = probe != nullptr ? std::vector{Role::client} : guess_roles(host);
  }

  const auto server = inquiry.server ? std::optional(survey::survey(*inquiry.server)) : std::nullopt;
  std::vector<Case> cases{{host, End::local, contains(diagnosis.roles, Role::server),
                           contains(diagnosis.roles, Role::client), probe, server ? &*server : nullptr,
                           Fact<std::vector<mount::StatfsResult>>::from([&] { return visit->answers; })}};
  if (server) {
    cases.push_back({*server, End::server, true, false, probe, &host});
  }
  diagnosis.findings = apply_rules(all_rules(), cases);
  diagnosis.server = probe == nullptr ? std::nullopt : probe->server;
  diagnosis.nfsd = summarise_nfsd(cases.back());
  diagnosis.mounts = cases.front().is_client ? transformed(host.mounts.or_empty(), summarise_mount) : diagnosis.mounts;
  diagnosis.traits = traits_of(cases.front());
  if (server && probe != nullptr) {
    diagnosis.ends = pair_ends(cases[0], cases[1], diagnosis.findings);
  }
  if (const std::string& why = visit.or_empty().why_no_server; !why.empty()) {
    Findings missed;
    missed.warn("Could not check the server's own configuration: {}.", why)
        .advise(
            "ssh must reach the server, and be able to run nfsordma there. If the server is only busy, add --timeout "
            "60s.");
    append(diagnosis.findings, missed.take(server_ssh_id));
  }
  ignore(diagnosis.findings, inquiry.ignored);
  for (const Finding& each : diagnosis.findings) {
    const bool is_about_named_export = each.id == "export.access" && probe != nullptr && probe->path;
    if (!each.is_ignored && (each.id == server_ssh_id || (is_about_named_export && each.status == Status::unknown))) {
      diagnosis.not_made.push_back(each.id);
    }
  }
  diagnosis.has_checked_server = server.has_value() || (probe == nullptr && contains(diagnosis.roles, Role::server));
  diagnosis.probe_was_blind = probe != nullptr && !probe->rdma.attempt.worked();
  return diagnosis;
}

}  // namespace nfsordma::doctor
