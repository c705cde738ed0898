#include "doctor/case.h"

#include "base/path_index.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::doctor {
namespace {

std::vector<std::string> client_netdevs(const survey::Survey& host) {
  auto netdevs = transformed(host.routes, [](const host::Route& route) { return route.netdev; });
  for (const config::MountRequest& request : host.requests.or_empty().requests) {
    // A multipath client can reach its server through every port.
    if (request.is_rdma() && request.options.needs_multipath_client()) {
      return {};
    }
  }
  return netdevs;
}

// Nothing if any client is behind a router or has a name, since it may then come by any port.
std::vector<std::string> server_netdevs(const survey::Survey& host) {
  std::set<std::string> clients;
  for (const config::Export& entry :
       host.active_exports ? *host.active_exports : host.export_files.or_empty().exports) {
    clients.insert(entry.client);
  }
  const auto& addresses = host.addresses.or_empty();
  const auto subnets = transformed(addresses, [](const host::InterfaceAddress& own) { return own.subnet(); });
  std::vector<std::string> netdevs;
  for (const std::string& client : clients) {
    const auto subnet = Subnet::parse(client);
    bool is_local = false;
    for (std::size_t index = 0; subnet && index < subnets.size(); ++index) {
      if (subnet->overlaps(subnets[index])) {
        add_once(netdevs, addresses[index].netdev);
        is_local = is_local || subnets[index].contains(*subnet);
      }
    }
    if (!is_local) {
      return {};
    }
  }
  return netdevs;
}

std::vector<std::string> find_path(const Case& about) {
  std::vector<std::string> tops{about.netdev()};
  if (about.probe == nullptr) {
    const auto as_client = about.is_client ? client_netdevs(about.host) : std::vector<std::string>();
    const auto as_server = about.is_server ? server_netdevs(about.host) : std::vector<std::string>();
    if ((about.is_client && as_client.empty()) || (about.is_server && as_server.empty())) {
      return {};
    }
    append(tops, as_client);
    append(tops, as_server);
  }
  std::erase(tops, "");
  std::vector<std::string> path;
  for (const std::string& top : tops) {
    for (const host::Interface& each : about.host.stack_of(top)) {
      add_once(path, each.name);
    }
  }
  return path;
}

}  // namespace

std::string Case::own_address() const {
  if (probe == nullptr) {
    return "";
  }
  return end == End::local ? probe->route.source : probe->route.address;
}

std::string Case::other_address() const {
  return Case{.host = host, .end = end == End::local ? End::server : End::local, .probe = probe}.own_address();
}

std::string Case::netdev() const {
  return own_probe() != nullptr ? probe->route.netdev : host.netdev_with(own_address());
}

std::string Case::server_netdev() const {
  return other == nullptr ? "" : Case{.host = *other, .end = End::server, .probe = probe}.netdev();
}

std::uint16_t Case::rdma_port() const {
  return probe != nullptr ? probe->rdma.port : host.listener.or_empty().port.value_or(default_port(Transport::rdma));
}

const std::vector<std::string>& Case::nfs_path() const {
  if (!known_path) {
    known_path = find_path(*this);
  }
  return *known_path;
}

std::vector<survey::SurveyedPort> Case::ports_in_use() const {
  if (const survey::SurveyedPort* probed = host.port_of(netdev())) {
    return {*probed};
  }
  const std::vector<std::string>& path = nfs_path();
  std::vector<survey::SurveyedPort> used = *host.ports;
  std::erase_if(used, [&](const survey::SurveyedPort& port) {
    return !any_of(port.netdevs, [&](const std::string& netdev) { return contains(path, netdev); });
  });
  return used.empty() ? *host.ports : used;
}

std::vector<survey::SurveyedPort> Case::cards_in_use() const {
  std::vector<survey::SurveyedPort> cards = ports_in_use();
  const bool any_has_address = any_of(cards, [&](const auto& port) { return port.is_active() && has_address(port); });
  std::erase_if(cards, [&](const survey::SurveyedPort& port) {
    return port.is_software() || !port.is_active() || (any_has_address && !has_address(port));
  });
  return cards;
}

bool Case::is_in_use(const host::RdmaPort& port) const {
  return any_of(ports_in_use(), [&](const auto& used) { return used.path() == port.path(); });
}

Status Case::severity(const host::RdmaPort& port) const {
  const bool is_spare = host.port_of(netdev()) == nullptr && host.addresses && !has_address(port) &&
                        any_of(*host.ports, [&](const auto& other) { return other.is_active() && has_address(other); });
  return is_spare || !is_in_use(port) ? Status::warn : Status::fail;
}

bool Case::has_carried_rdma(const host::RdmaPort& port) const {
  if (probe != nullptr) {
    const survey::Attempt& attempt = probe->rdma.attempt;
    return is_in_use(port) && (attempt.worked() || (port.is_roce() && attempt.code == ECONNREFUSED));
  }
  const PathIndex answered(answers.or_empty());
  const auto has_answered = [&](const mount::NfsMount& mount) {
    const mount::StatfsResult* answer = answered.last_at(mount.path());
    return mount.is_rdma() && answer != nullptr && answer->replies > 0;
  };
  return is_in_use(port) && ports_in_use().size() == 1 && any_of(host.mounts.or_empty(), has_answered);
}

bool Case::has_address(const host::RdmaPort& port) const {
  return (port.is_roce() && any_of(port.gids, [](const host::Gid& gid) { return !gid.is_link_local(); })) ||
         any_of(port.netdevs, [&](const std::string& netdev) { return !host.addresses_of(netdev).empty(); });
}

std::vector<std::reference_wrapper<const mount::NfsMount>> Case::mounts() const {
  std::vector<std::reference_wrapper<const mount::NfsMount>> asked(host.mounts->begin(), host.mounts->end());
  std::erase_if(asked, [&](const mount::NfsMount& mount) { return !asks_about(mount.path()); });
  return asked;
}

const config::MountRequest* Case::request_for(const mount::NfsMount& mount) const {
  return host.requests.or_empty().behind(mount.path());
}

std::vector<std::string> local_addresses(const host::MountOptions& options) {
  const std::string list = replace_all(replace_all(options.value("localports").value_or(""), "~", " "), "-", " ");
  return transformed(words(list), [](std::string_view each) { return std::string(each); });
}

}  // namespace nfsordma::doctor
