#include "doctor/preflight.h"

#include <stdexcept>

#include "base/files.h"
#include "base/socket.h"
#include "doctor/rule.h"
#include "nfs/refusals.h"

namespace nfsordma::doctor {
namespace {

constexpr Duration probe_timeout = 8s;

std::vector<Rule> rules_named(std::initializer_list<std::string_view> ids) {
  std::vector<Rule> rules = all_rules();
  std::erase_if(rules, [&](const Rule& rule) { return !is_one_of(rule.id, ids); });
  if (rules.size() != ids.size()) {
    throw std::logic_error("a preflight names a rule that does not exist");
  }
  return rules;
}

void throw_first_failure(const Case& about, std::initializer_list<std::string_view> ids) {
  if (const auto findings = apply_rules(rules_named(ids), {about});
      !findings.empty() && findings.front().status == Status::fail) {
    throw findings.front().as_error(Exit::cannot_test);
  }
}

void require_tcp(const Address& server) {
  try {
    tcp_connect(server, Deadline(probe_timeout));
  } catch (const Error& error) {
    if (error.code() == ECONNREFUSED) {
      throw nfs::no_listener(server, Transport::tcp);
    }
    throw cannot_test(error.what(), "Check the address, the route, and the firewalls of both hosts.");
  }
}

}  // namespace

void require(const survey::Survey& host, std::initializer_list<std::string_view> ids) {
  throw_first_failure({.host = host, .is_server = true}, ids);
}

std::vector<Finding> findings_on(const survey::Survey& host, std::initializer_list<std::string_view> ids) {
  return apply_rules(rules_named(ids), {{.host = host, .is_server = true}});
}

void require_path(const mount::Source& source, Needs needs) {
  if (source.spec.transport == Transport::tcp) {
    require_tcp(source.address.with_port(source.spec.port));
    return;
  }
  if (needs == Needs::kernel && !path_exists("/proc/sys/sunrpc/svc_rdma")) {
    require(survey::survey_modules({}), {"module.vendor-stack", "module.rpcrdma"});
  }
  const survey::Probe found = survey::probe({.host = source.name.host,
                                             .address = source.address,
                                             .rdma_port = source.spec.port,
                                             .timeout = probe_timeout,
                                             .is_rdma_enough = true});
  // A failed probe alone refuses nothing. The probe needs a provider library, and a mount does not.
  if (!found.rdma.attempt.worked() || (found.sweep && found.sweep->lost)) {
    const survey::Survey host = survey::survey({});
    throw_first_failure({.host = host, .is_client = true, .probe = &found},
                        {"container.network", "device.present", "port.state", "port.gsi", "port.subnet-manager",
                         "port.bridge", "gid.address", "route.device", "mtu.path", "firewall.rules", "route.reachable",
                         "firewall.dropped", "listener.answers"});
  }
}

std::vector<Finding> find_speed_limits(const survey::Survey& client, const std::optional<survey::Survey>& server,
                                       const host::Route& route) {
  const survey::Probe path{route};
  std::vector<Case> cases{{client, End::local, false, true, &path, server ? &*server : nullptr}};
  if (server) {
    cases.push_back({*server, End::server, true, false, &path, &client});
  }
  auto findings = apply_rules(
      rules_named({"pcie.link", "port.width", "port.bond", "route.subnets", "mtu.ends", "fabric.pfc", "fabric.ends",
                   "speed.interrupts", "speed.numa", "speed.iommu", "speed.payload", "speed.power"}),
      cases);
  std::erase_if(findings, [](const Finding& each) { return each.status >= Status::unknown; });
  return findings;
}

}  // namespace nfsordma::doctor
