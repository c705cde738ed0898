#include "base/json.h"
#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

using survey::SurveyedPort;

constexpr std::uint64_t ethernet_mtu = 1500;  // Every switch carries this much.

std::vector<host::InterfaceAddress> rdma_addresses(const survey::Survey& host) {
  std::vector<host::InterfaceAddress> found;
  for (const SurveyedPort& port : host.ports.or_empty()) {
    for (const std::string& netdev : port.netdevs) {
      append(found, host.addresses_of(netdev));
    }
  }
  return found;
}

// The server's first RDMA address that shares a subnet with one of ours.
void suggest_rdma_address(const Case& about, Finding& finding) {
  for (const host::InterfaceAddress& theirs : rdma_addresses(*about.other)) {
    if (any_of(rdma_addresses(about.host), [&](const auto& ours) { return ours.subnet().overlaps(theirs.subnet()); })) {
      const std::string server = theirs.address.host();
      finding.run({"nfsordma", "doctor", about.probe->path ? ExportName{server, *about.probe->path}.text() : server});
      return;
    }
  }
}

void check_route(const Case& about, const host::Route& route, Findings& out) {
  if (route.source.empty()) {
    out.fail("This host has no route to {}.", route.address)
        .seen("ip route get " + route.address, "unreachable")
        .advise("Check the address, and give the RDMA port an address on the server's network.");
    return;
  }
  const bool is_probed = about.own_probe() != nullptr && about.probe->route.address == route.address;
  const Evidence way{"ip route get " + route.address, fmt::format("dev {} src {}", route.netdev, route.source)};
  // A multipath client binds its connections to addresses of its own choice.
  const bool is_mounted = any_of(about.host.mounts.or_empty(), [&](const mount::NfsMount& each) {
    return !is_probed && each.is_rdma() && each.address() == route.address && each.options.has("localports");
  });
  const bool lacks_driver =
      any_of(about.host.idle_cards, [&](const auto& card) { return contains(card.netdevs, route.netdev); });
  if (is_mounted || (lacks_driver && about.host.port_of(route.netdev) == nullptr)) {
    return;  // The second is for device.present.
  }
  if (about.host.port_of(route.netdev) != nullptr || (is_probed && about.probe->rdma.attempt.worked())) {
    out.pass("The route to {} leaves by {}, which has an RDMA device.", route.address, route.netdev).seen(way);
    return;
  }
  Finding& finding =
      out.fail("The route to {} does not leave by an RDMA device, so mount says \"Protocol error\".", route.host)
          .seen(way)
          .advise("Use the address of the server's RDMA port.");
  if (is_probed && about.other != nullptr) {
    suggest_rdma_address(about, finding);
  }
}

void check_local_ports(const Case& about, Findings& out) {
  for (const config::MountRequest& request : about.host.requests.or_empty().requests) {
    for (const std::string& address :
         request.is_rdma() ? local_addresses(request.options) : std::vector<std::string>()) {
      if (const std::string netdev = about.host.netdev_with(address);
          about.host.addresses && Address::parse(address) && about.host.port_of(netdev) == nullptr) {
        out.warn("{} has {} among its localports, which is on no RDMA port, so the connections from it are never made.",
                 request.path, address)
            .seen(request.line)
            .seen("ip address show to " + address, netdev.empty() ? "none" : netdev)
            .advise("Name only addresses of this host's RDMA ports in localports.");
      }
    }
  }
}

void check_routes(const Case& about, Findings& out) {
  if (about.host.ports->empty()) {
    return;
  }
  if (about.own_probe() != nullptr) {
    check_route(about, about.probe->route, out);
  } else if (about.is_client) {
    for (const host::Route& route : about.host.routes) {
      check_route(about, route, out);
    }
    check_local_ports(about, out);
  } else if (const std::string netdev = about.netdev(); !netdev.empty() && about.host.port_of(netdev) == nullptr) {
    out.fail("The server's address {} is on {}, which has no RDMA device.", about.own_address(), netdev)
        .seen("ip address show " + netdev, about.own_address())
        .advise("Use the address of the server's RDMA port.");
  }
}

void check_subnets(const Case& about, Findings& out) {
  const auto is_set = [&](const std::string& netdev, const char* name) {
    const auto value = [&](const std::string& scope) {
      return about.host.sysctl(fmt::format("/proc/sys/net/ipv4/conf/{}/{}", scope, name));
    };
    return !is_one_of(value("all"), {"0", ""}) || !is_one_of(value(netdev), {"0", ""});
  };
  const auto addresses = rdma_addresses(about.host);
  for (const host::InterfaceAddress& one : addresses) {
    const auto* rival = first_of(addresses, [&](const auto& other) {
      return other.netdev > one.netdev && other.subnet().overlaps(one.subnet());  // Each pair once.
    });
    if (rival != nullptr && !one.address.is_ipv6() && !is_set(one.netdev, "arp_ignore") &&
        !is_set(one.netdev, "arp_filter")) {
      out.warn("{} and {} are RDMA ports in one subnet, so either may answer ARP requests for the other.", one.netdev,
               rival->netdev)
          .seen(one.netdev, one.text())
          .seen(rival->netdev, rival->text())
          .advise(
              "Give each port a subnet of its own. Or run the command below, and add a routing rule for each source "
              "address.")
          .run("sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2");
    }
  }
}

bool is_silent(const survey::TransportProbe& probe) {
  return probe.attempt.code == ETIMEDOUT || probe.attempt.code == EHOSTUNREACH;
}

void check_reachable(const Case& about, Findings& out) {
  const survey::Probe& probe = *about.probe;
  if (probe.route.source.empty()) {
    return;
  }
  const bool rdma_answered = probe.rdma.attempt.worked() || probe.rdma.attempt.code == ECONNREFUSED;
  const Evidence tcp{fmt::format("TCP port {}", probe.tcp.port),
                     probe.tcp.attempt.worked() ? "answers" : probe.tcp.attempt.error};
  if (is_silent(probe.tcp) && !rdma_answered && !probe.listing.worked()) {
    out.fail("{} does not answer at all, over TCP or RDMA.", probe.route.address)
        .seen(tcp)
        .advise(
            "Check that the server is up. Then check its address, the cable, the switch and the server's firewall.");
  } else {
    out.pass("{} answers.", probe.route.address).seen(tcp);
  }
}

void check_path_mtu(const Case& about, Findings& out) {
  const auto& sweep = about.probe->sweep;
  if (!sweep) {
    out.unknown("Could not check for a hop that drops large packets: the server does not answer over RDMA.");
  } else if (sweep->refused) {
    out.unknown(
        "Could not check for a hop that drops large packets: a NULL call of {} is refused, or ends the connection. "
        "`nfsordma verify --data` checks that with a file.",
        format_bytes(*sweep->refused));
  } else if (!sweep->lost) {
    out.pass("Calls of every size up to {} get through.", format_bytes(sweep->answered))
        .seen("RPC NULL over RDMA", "answered");
  } else {
    const host::Interface* own = about.host.interface(about.netdev());
    Finding& finding =
        out.fail("Large packets are lost on the way to the server. Mounting and `ls` work, but reads and writes hang.")
            .seen(fmt::format("RPC NULL of {} bytes", sweep->answered), "answered")
            .seen(fmt::format("RPC NULL of {} bytes", *sweep->lost), "no answer, twice")
            .advise("Set one MTU on both hosts and on every switch port between them.");
    if (own != nullptr && own->mtu > ethernet_mtu) {
      finding.seen(own->path() + "/mtu", std::to_string(*own->mtu))
          .advise("Until then, lower the MTU on this host.")
          .run({"ip", "link", "set", own->name, "mtu", std::to_string(ethernet_mtu)});
    }
  }
}

void check_mtu_of_ends(const Case& about, Findings& out) {
  const host::Interface* ours = about.host.interface(about.netdev());
  const host::Interface* theirs = about.other == nullptr ? nullptr : about.other->interface(about.server_netdev());
  const SurveyedPort* port = about.host.port_of(about.netdev());
  if (ours == nullptr || theirs == nullptr || !ours->mtu || !theirs->mtu ||
      (port != nullptr && port->is_infiniband())) {
    return;
  }
  const std::vector<Evidence> mtus{{ours->path() + "/mtu", std::to_string(*ours->mtu)},
                                   {"server:" + theirs->path() + "/mtu", std::to_string(*theirs->mtu)}};
  if (ours->mtu == theirs->mtu) {
    out.pass("Both ends have MTU {}.", *ours->mtu).evidence = mtus;
    return;
  }
  Finding& finding = out.warn("This host has MTU {} and the server {}.", *ours->mtu, *theirs->mtu)
                         .advise("Raise the smaller MTU if the switches allow it. Otherwise lower the larger MTU.");
  finding.evidence = mtus;
  if (about.probe->sweep && about.probe->sweep->lost && ours->mtu > theirs->mtu) {
    finding.status = Status::fail;
    finding.run({"ip", "link", "set", ours->name, "mtu", std::to_string(*theirs->mtu)});
  }
}

bool runs_port_mapper(const survey::Survey& host) { return find_named(host.daemons, "iwpmd") != nullptr; }

// What must pass this host's firewall. Hardware RDMA goes around it, but iWARP's port mapper does not.
std::vector<host::Packet> packets_needed(const Case& about) {
  std::vector<host::Packet> packets;
  for (const SurveyedPort& port : about.ports_in_use()) {
    const std::string netdev = contains(port.netdevs, about.netdev()) ? about.netdev() : port.first_netdev();
    if (port.driver == "rxe") {
      packets.push_back({"udp", host::roce_udp_port, netdev, about.other_address(), about.own_address()});
    } else if (port.driver == "siw" && about.is_server) {
      for (const std::uint16_t listening : about.host.rdma_listeners()) {
        packets.push_back({"tcp", listening, netdev, about.other_address(), about.own_address()});
      }
    } else if (port.is_iwarp && !port.is_software() && about.is_server && runs_port_mapper(about.host)) {
      packets.push_back({"udp", host::port_mapper_udp_port, netdev, about.other_address(), about.own_address()});
    }
  }
  return packets;
}

// A saved ruleset can be valid JSON and still have a shape that nft never prints.
host::Verdict firewall_verdict(const Case& about, const host::Packet& packet) {
  constexpr const char* malformed = "the ruleset is not in the form that `nft -j list ruleset` prints";
  try {
    return about.host.firewall->judge(packet);
  } catch (const Json::type_error&) {
    throw cannot_test(malformed);
  } catch (const std::out_of_range&) {
    throw cannot_test(malformed);
  }
}

Finding& report_not_accepted(const host::Verdict& verdict, const host::Packet& packet, const std::string& what,
                             Findings& out) {
  if (verdict.kind == host::Verdict::Kind::dropped && packet.port == host::port_mapper_udp_port) {
    return out.fail(
        "The firewall drops {}, which iWARP's port mapper uses. A client then waits 10 s, and tries a port on "
        "which the card does not listen.",
        what);
  }
  if (verdict.kind == host::Verdict::Kind::dropped) {
    return out.fail("The firewall drops {}, which software RDMA uses. A mount then hangs with no error.", what);
  }
  return out.unknown(
      "Cannot tell whether the firewall allows {}: a rule has a condition that nfsordma cannot evaluate.", what);
}

void check_firewall_rules(const Case& about, Findings& out) {
  using Kind = host::Verdict::Kind;
  for (const host::Packet& packet : packets_needed(about)) {
    const std::string what =
        fmt::format("{} port {} on {}", packet.protocol == "udp" ? "UDP" : "TCP", packet.port, packet.netdev);
    if (const SurveyedPort* port = about.host.port_of(packet.netdev);
        port != nullptr && about.has_carried_rdma(*port)) {
      out.pass("The firewall allows {}.", what).seen("RDMA", "an answer came through it");
    } else if (const host::Verdict verdict = firewall_verdict(about, packet); verdict.kind == Kind::accepted) {
      out.pass("The firewall allows {}.", what).seen("nft list ruleset", "no rule drops it");
    } else {
      report_not_accepted(verdict, packet, what, out)
          .seen(fmt::format("nft -a list table {} {}", verdict.family, verdict.table), verdict.culprit)
          .advise("Allow the port, and save the new rule with your other firewall rules.")
          .run(verdict.command_to_allow(packet));
    }
  }
}

void check_dropped(const Case& about, Findings& out) {
  const survey::Probe& probe = *about.probe;
  if (is_silent(probe.rdma) && (!is_silent(probe.tcp) || probe.listing.worked())) {
    const SurveyedPort* port = about.host.port_of(about.netdev());
    const std::string to_check =
        port != nullptr && port->is_iwarp
            ? fmt::format(
                  "an iWARP device on that address, and that TCP port {} is open. A card needs UDP port 3935 instead, "
                  "for iwpmd",
                  probe.rdma.port)
            : "an RDMA device of the same kind on that address. Also check that UDP port 4791 passes both hosts' "
              "firewalls and the switches";
    out.fail("{} answers over TCP, but over RDMA no answer came, not even a refusal: the packets are dropped.",
             probe.route.address)
        .seen(fmt::format("RDMA port {}", probe.rdma.port), probe.rdma.attempt.error)
        .advise("Check that the server has {}.{}", to_check,
                about.other == nullptr ? " With --ssh, `nfsordma doctor` checks the server too." : "");
  }
}

// A card listens on another port than it was asked to, and iwpmd tells its peers which.
void check_port_mapper(const Case& about, Findings& out) {
  const SurveyedPort* theirs = about.other == nullptr ? nullptr : about.other->port_of(about.server_netdev());
  const SurveyedPort* ours = about.host.port_of(about.netdev());
  if (ours == nullptr || theirs == nullptr || !ours->is_iwarp || !theirs->is_iwarp || ours->is_software() ||
      theirs->is_software()) {
    return;
  }
  const bool runs_here = runs_port_mapper(about.host);
  if (runs_here == runs_port_mapper(*about.other)) {
    out.pass("iWARP's port mapper runs on {}.", runs_here ? "both hosts" : "neither host")
        .seen("pgrep iwpmd", runs_here ? "found" : "none");
    return;
  }
  Finding& finding = out.add(about.probe->rdma.attempt.worked() ? Status::warn : Status::fail,
                             "iWARP's port mapper runs only on {}, so a connection takes 10 s or fails.",
                             runs_here ? "this host" : "the server")
                         .seen("pgrep iwpmd", "none")
                         .run("systemctl start iwpmd");
  finding.end = runs_here ? End::server : End::local;
}

}  // namespace

std::vector<Rule> network_rules() {
  using enum Rule::For;
  return {{"route.device", "the route", any, check_routes},
          {"route.subnets", "the ports' subnets", any, check_subnets},
          {"mtu.ends", "the MTU of both ends", probe, check_mtu_of_ends},
          {"mtu.path", "for a hop that drops large packets", probe, check_path_mtu},
          {"firewall.rules", "the firewall", any, check_firewall_rules},
          {"route.reachable", "that the server answers", probe, check_reachable},
          {"firewall.dropped", "for dropped packets", probe, check_dropped},
          {"route.port-mapper", "iWARP's port mapper", probe, check_port_mapper}};
}

}  // namespace nfsordma::doctor
