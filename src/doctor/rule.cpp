#include "doctor/rule.h"

#include "base/interrupt.h"

namespace nfsordma::doctor {
namespace {

bool applies(const Rule& rule, const Case& about) {
  switch (rule.applies) {
    case Rule::For::any_server:
      return about.is_server;
    case Rule::For::server:
      return about.is_server && !about.host.serves_with_ganesha();
    case Rule::For::client:
      return about.is_client;
    case Rule::For::probe:
      return about.own_probe() != nullptr;
    case Rule::For::container:
      return about.host.in_container;
    default:
      return true;
  }
}

// A fix that edits the server's files, or runs setup, would fail or be undone where something else makes those files.
void leave_to_owner(survey::Owner owner, Finding& finding) {
  // In the order of Owner.
  constexpr std::array advice{
      "",
      "TrueNAS makes this configuration from its database. Change it in its NFS service or share. Only its Enterprise "
      "systems have a switch for RDMA. On others, `nfsordma setup server --temporary` adds a listener until NFS "
      "restarts.",
      "NixOS makes this configuration. Change services.nfs in configuration.nix. RDMA needs rdma = true and rdma-port "
      "= 20049 in its settings.nfsd.",
      "Change this in the container that runs the server. Its nfs.conf needs rdma=y and rdma-port=20049 under [nfsd]."};
  if (owner != survey::Owner::admin && any_of(finding.commands, [](const std::string& command) {
        return command.starts_with("nfsordma setup server") || command.starts_with("sed ") ||
               command.starts_with("systemctl enable");
      })) {
    finding.commands.clear();
    finding.advice = advice.at(static_cast<std::size_t>(owner));
  }
}

std::vector<Finding> apply_rule(const Rule& rule, const Case& about) {
  Findings found;
  try {
    rule.check(about, found);
  } catch (const Error& missing) {
    found.unknown("Could not check {}: {}.", rule.subject, missing.what());
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& bug) {
    // Not an Error, which callers would take for a fault of the host, and quote or work around.
    throw std::logic_error(fmt::format("internal error in rule {}: {}", rule.id, as_error(bug).what()));
  }
  std::vector<Finding> findings = found.take(rule.id, about.end);
  for (Finding& finding : findings) {
    leave_to_owner(rule.applies == Rule::For::server || rule.applies == Rule::For::any_server ? about.host.owner
                                                                                              : survey::Owner::admin,
                   finding);
  }
  return findings;
}

}  // namespace

std::vector<Rule> all_rules() {
  std::vector<Rule> rules;
  for (const auto layer :
       {container_rules, module_rules, log_rules, device_rules, port_rules, network_rules, fabric_rules, listener_rules,
        export_rules, disk_rules, request_rules, mount_rules, traffic_rules, boot_rules, speed_rules}) {
    append(rules, layer());
  }
  return rules;
}

std::set<std::string> all_finding_ids() {
  std::set<std::string> ids{server_ssh_id, mount_present_id, mount_data_id};
  for (const Rule& rule : all_rules()) {
    ids.insert(rule.id);
  }
  return ids;
}

std::vector<Finding> apply_rules(const std::vector<Rule>& rules, const std::vector<Case>& cases) {
  std::vector<Finding> findings;
  for (const Rule& rule : rules) {
    for (const Case& about : cases) {
      if (applies(rule, about)) {
        append(findings, apply_rule(rule, about));
      }
    }
  }
  sort_by_status(findings);
  return findings;
}

std::string listener_command(std::uint16_t port) {
  return "nfsordma setup server" + (port == default_port(Transport::rdma) ? "" : fmt::format(" --port {}", port));
}

}  // namespace nfsordma::doctor
