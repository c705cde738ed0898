#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

using host::Interface;
using survey::SurveyedPort;

bool waits_for_subnet_manager(const SurveyedPort& port) {
  return port.is_infiniband() && port.physical_state == "LinkUp" && !port.is_active();
}

// Linux 6.12.122 fails all of Soft-RoCE's queue pairs when the interface is set down, and nothing restores the GSI. A
// connection of the kernel then never opens or closes, and deleting the device waits for it for ever.
void advise_new_device(const SurveyedPort& port, Finding& finding) {
  const unsigned stuck = port.queue_pairs.kernel_connections;
  finding.seen("rdma resource show qp", fmt::format("the GSI queue pair of {} is in state ERR", port.device));
  if (stuck > 0) {
    finding.advise("Reboot this host. Do not delete {}: that would hang, because the kernel still has {} on it.",
                   port.device, count_of(stuck, "connection"));
  } else {
    finding
        .advise(
            "Stop the programs that use {}, since deleting it waits for them. Then make it again, before anything "
            "tries to mount over it.",
            port.device)
        .run({"rdma", "link", "delete", port.device})
        .run({"rdma", "link", "add", port.device, "type", port.driver, "netdev", port.first_netdev()});
  }
}

void report_down(const Case& about, const SurveyedPort& port, Findings& out) {
  Finding& finding = out.add(about.severity(port), "{} is down.", port.name())
                         .seen(port.path() + "/state", port.state)
                         .seen(port.path() + "/phys_state", port.physical_state);
  std::vector<std::string> disabled = port.netdevs;
  std::erase_if(disabled, [&](const std::string& netdev) {
    const Interface* found = about.host.interface(netdev);
    return found == nullptr || found->is_enabled;
  });
  if (disabled.empty()) {
    finding.advise("Check its cable, and the switch's port.");
  } else if (port.queue_pairs.gsi_has_failed.value_or(false)) {
    advise_new_device(port, finding);
  }
  for (const std::string& netdev : disabled) {
    finding.run({"ip", "link", "set", netdev, "up"});
  }
}

void check_port_state(const Case& about, Findings& out) {
  const auto& ports = *about.host.ports;
  const bool any_is_up =
      any_of(ports, [](const auto& port) { return port.is_active() || waits_for_subnet_manager(port); });
  for (const SurveyedPort& port : ports) {
    if (port.state.empty()) {
      out.unknown("The state of {} cannot be read.", port.name());
    } else if (port.is_active()) {
      out.pass("{} is active{}.", port.name(), port.is_software() ? "" : " at " + port.rate)
          .seen(port.path() + "/state", port.state);
    } else if (waits_for_subnet_manager(port)) {
      continue;  // That is for port.subnet-manager.
    } else if (any_is_up && !about.has_address(port)) {
      out.pass("{} is down, and has no address, so nothing uses it.", port.name())
          .seen(port.path() + "/state", port.state);
    } else {
      report_down(about, port, out);
    }
  }
}

void check_gsi(const Case& about, Findings& out) {
  for (const SurveyedPort& port : *about.host.ports) {
    const std::optional<bool> has_failed = port.queue_pairs.gsi_has_failed;
    if (!port.is_active() || !has_failed) {
      continue;
    }
    if (*has_failed) {
      advise_new_device(port, out.add(about.severity(port),
                                      "{} can neither open nor accept a connection. On some kernels, Soft-RoCE stays "
                                      "like that once its interface has been down.",
                                      port.device));
    } else {
      out.pass("The GSI queue pair of {}, which carries connection requests, has not failed.", port.device)
          .seen("rdma resource show qp", "not in state ERR");
    }
  }
}

void check_subnet_manager(const Case& about, Findings& out) {
  for (const SurveyedPort& port : *about.host.ports) {
    // sysfs calls Omni-Path InfiniBand, but opensm cannot manage it.
    const bool is_omni_path = port.driver == "hfi1";
    const char* manager = is_omni_path ? "fabric manager" : "subnet manager";
    if (waits_for_subnet_manager(port) && !about.is_in_use(port)) {
      out.warn("{} has a link, but no {} has brought it up. NFS does not use that port.", port.name(), manager)
          .seen(port.path() + "/state", port.state)
          .advise("Tell whoever runs that fabric.");
    } else if (waits_for_subnet_manager(port)) {
      out.add(about.severity(port), "{} has a link, but no {} has brought it up.", port.name(), manager)
          .seen(port.path() + "/state", port.state)
          .seen(port.path() + "/phys_state", port.physical_state)
          .advise("Turn on the switch's {}, or run one on a host of the fabric.", manager)
          .run(about.host.distribution.install_command(is_omni_path ? host::Package::opa_fm : host::Package::opensm))
          .run({"systemctl", "enable", "--now", is_omni_path ? "opafm" : "opensm"});
    } else if (port.is_infiniband() && port.is_active()) {
      out.pass("A {} has brought up {}.", manager, port.name()).seen(port.path() + "/state", port.state);
    } else if (port.is_infiniband() && port.lacks_guid) {
      out.warn("{} cannot come up, because it has no GUID. A new virtual function starts without one.", port.name())
          .seen(port.device_path() + "/node_guid", "0")
          .advise("On the hypervisor, run `ip link set PF vf N node_guid GUID port_guid GUID`.");
    }
  }
}

// "25 Gb/sec (1X EDR)". On Ethernet the brackets mean nothing. From HDR on, a splitter cable has two lanes by design.
void check_width(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    const auto [lanes, speed] = split_once(split_once(port.rate, '(').second, 'X');
    if (!port.is_infiniband() || !parse_number(lanes)) {
      continue;
    }
    const bool may_be_split = lanes == "2" && mentions(speed, {"HDR", "NDR", "XDR"});
    const Evidence rate{port.path() + "/rate", port.rate};
    const char* advice =
        "Seat the cable again at both ends, or replace it. `ibportstate` shows what both ports support.";
    if (parse_number(lanes) < 4U && !may_be_split) {
      out.warn("The link of {} has trained on {} of its 4 lanes.", port.name(), lanes).seen(rate).advise(advice);
    } else if (port.driver.starts_with("mlx") && is_one_of(speed, {")", " SDR)"})) {
      out.warn("The link of {} has trained at SDR, the slowest speed of InfiniBand.", port.name())
          .seen(rate)
          .advise(advice);
    } else {
      out.pass("The link of {} has {} lanes.", port.name(), lanes).seen(rate);
    }
  }
}

std::string card_of(const Case& about, const std::string& netdev) {
  const Interface* found = about.host.interface(netdev);
  return found == nullptr ? "" : host::card_of(found->pci_address);
}

// The RDMA port of the bond itself, or else of its first member that has one.
const SurveyedPort* port_behind(const Case& about, const Interface& bond) {
  const std::string* member =
      first_of(bond.lowers, [&](const auto& each) { return about.host.port_of(each) != nullptr; });
  const SurveyedPort* own = about.host.port_of(bond.name);
  return own == nullptr && member != nullptr ? about.host.port_of(*member) : own;
}

void check_bonds(const Case& about, Findings& out) {
  const std::vector<std::string>& path = about.nfs_path();
  for (const Interface& bond : about.host.interfaces.or_empty()) {
    const SurveyedPort* port = port_behind(about, bond);
    if (bond.kind != "bond" || bond.lowers.empty() || port == nullptr || port->is_software() || bond.mode.empty() ||
        (!path.empty() && !contains(path, bond.name))) {
      continue;
    }
    const std::string_view mode = split_once(bond.mode, ' ').first;
    const bool is_connectx = port->driver.empty() || port->driver.starts_with("mlx");
    const bool one_card =
        all_of(bond.lowers, [&](const auto& each) { return card_of(about, each) == card_of(about, bond.lowers[0]); });
    // Linux's other drivers cannot join ports. A vendor's own that has done so has made a device for the bond.
    const bool joins_ports = is_connectx ? port->is_roce() && one_card && is_one_of(mode, {"balance-xor", "802.3ad"})
                                         : mentions(port->device, {"bond"});
    const std::vector<Evidence> settings{{bond.path() + "/bonding/mode", bond.mode},
                                         {bond.path() + "/bonding/slaves", join(bond.lowers, " ")}};
    if (mode == "active-backup" || joins_ports) {
      out.pass("RDMA can use the bond {}.", bond.name).evidence = settings;
    } else {
      out.warn("RDMA cannot use the bond {}. TCP works, but RDMA fails or uses only one port.", bond.name)
          .advise("{}, or give each port a subnet of its own.", is_connectx && port->is_roce()
                                                                    ? "Bond the ports of one card in mode 1, 2 or 4"
                                                                    : "Use mode 1, active-backup")
          .evidence = settings;
    }
  }
}

// rxe receives by the interface that a packet ends up on, which for a bridge's port is the bridge.
void check_bridges(const Case& about, Findings& out) {
  for (const SurveyedPort& port : *about.host.ports) {
    const Interface* own = about.host.interface(port.first_netdev());
    const Interface* master = own == nullptr ? nullptr : about.host.interface(own->master);
    if (master != nullptr && port.is_software()) {
      out.add(about.severity(port), "{} is on {}, but the packets arrive on its {} {}.", port.device, own->name,
              master->kind, master->name)
          .seen(own->path() + "/master", master->name)
          .run({"rdma", "link", "delete", port.device})
          .run({"nfsordma", "setup", port.driver, master->name});
    }
  }
}

void check_ipoib(const Case& about, Findings& out) {
  for (const SurveyedPort& port : *about.host.ports) {
    for (const std::string& netdev : port.netdevs) {
      const Interface* found = about.host.interface(netdev);
      if (port.is_infiniband() && found != nullptr && found->mtu) {
        out.pass("{} is IPoIB in {} mode at MTU {}, which affects TCP's speed and not RDMA's.", netdev, found->mode,
                 *found->mtu)
            .seen(found->path() + "/mode", found->mode);
      }
    }
  }
}

void check_gids_of(const Case& about, const SurveyedPort& port, Findings& out) {
  for (const std::string& netdev : port.netdevs) {
    for (const host::InterfaceAddress& own : about.host.addresses_of(netdev)) {
      if (!port.is_roce()) {
        out.pass("{} has the address {}.", port.name(), own.address.host()).seen(netdev, own.text());
      } else if (!port.has_gid_for(own.address)) {
        out.add(own.address.host() == about.own_address() ? Status::fail : Status::warn, "{} has no GID for {}.",
                port.name(), own.address.host())
            .seen(port.path() + "/gids", count_of(port.gids.size(), "GID"))
            .advise("The GID table may be full, or the address may be a duplicate. Check `ip address` and `dmesg`.");
      }
    }
  }
  for (const host::Gid& gid : port.gids) {
    if (port.is_roce() && !gid.is_link_local()) {
      out.pass("{} has a GID for {} at index {} ({}, on {}).", port.name(), gid.address(), gid.index, gid.type,
               gid.netdev)
          .seen(fmt::format("{}/gids/{}", port.path(), gid.index), gid.value);
    }
  }
}

void check_gid_addresses(const Case& about, Findings& out) {
  const auto& ports = *about.host.ports;
  const bool any_is_usable =
      any_of(ports, [&](const auto& port) { return port.is_active() && about.has_address(port); });
  for (const SurveyedPort& port : ports) {
    if (port.is_active() && about.has_address(port)) {
      check_gids_of(about, port, out);
    } else if (port.is_active() && !any_is_usable) {
      if (!port.is_roce() || port.gids.empty()) {
        about.host.addresses.require();  // Only a RoCE port's table shows its addresses.
      }
      const std::string netdev =
          port.netdevs.empty() ? "its IPoIB interface (modprobe ib_ipoib)" : port.netdevs.front();
      out.fail("{} is active but has no GID for any IP address. NFS finds an RDMA port by its IP address.", port.name())
          .seen(port.path() + "/gids", "only link-local entries")
          .advise("Give an IP address to {}, or to a VLAN on that interface.", netdev);
    }
  }
}

void check_default_gid(const Case& about, Findings& out) {
  for (const SurveyedPort& port : *about.host.ports) {
    if (!port.is_roce() || !port.is_active() || port.gids.empty() || port.gids[0].index != 0 ||
        !about.has_address(port)) {
      continue;
    }
    const host::Gid& gid = port.gids.front();
    if (any_of(*about.host.addresses,
               [&](const auto& own) { return own.netdev == gid.netdev && gid.is_for(own.address); })) {
      out.pass("GID 0 of {} is an address of {}.", port.name(), gid.netdev).seen(port.path() + "/gids/0", gid.value);
    } else if (port.is_software()) {
      const std::string settings = "/proc/sys/net/ipv6/conf/" + gid.netdev;

      Finding& finding = out.warn(
          "GID 0 of {} matches no address of {}, so tools that use GID 0 say \"Failed to modify QP to RTR\". NFS is "
          "not affected.",
          port.name(), gid.netdev);
      finding.seen(port.path() + "/gids/0", gid.value)
          .seen(settings + "/addr_gen_mode", about.host.sysctl(settings + "/addr_gen_mode") + " (EUI-64 is 0)");
      if (about.host.sysctl(settings + "/disable_ipv6") == "1") {
        finding.advise("IPv6 is off on that interface, so give those tools -R or the index of the IPv4 GID.");
      } else {
        finding.run({"nfsordma", "setup", "rxe", gid.netdev, "--link-local"});
      }
    }
  }
}

bool speaks_roce_v2(const SurveyedPort& port) {
  return any_of(port.gids, [](const host::Gid& gid) { return gid.type == "RoCE v2"; });
}

// The client chooses the RoCE version, and prefers v2 unless its admin has chosen v1.
std::string protocol_at(const SurveyedPort& port, End end) {
  if (port.is_iwarp || port.is_infiniband()) {
    return port.protocol();
  }
  return speaks_roce_v2(port) && (end == End::server || !port.roce_mode.ends_with("v1")) ? "RoCE v2" : "RoCE v1";
}

void check_roce_version(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.ports_in_use()) {
    if (!port.is_roce() || !port.is_active() ||
        !any_of(port.gids, [](const host::Gid& gid) { return !gid.type.empty(); })) {
      continue;
    }
    if (speaks_roce_v2(port)) {
      out.pass("{} speaks RoCE v2.", port.name()).seen(port.path() + "/gid_attrs/types", "RoCE v2");
    } else {
      out.warn("{} speaks only RoCE v1, which cannot be routed. Newer clients choose RoCE v2 by default.", port.name())
          .seen(port.path() + "/gid_attrs/types", "IB/RoCE v1")
          .advise(
              "On each newer client, run `cma_roce_mode -d DEVICE -m 1`, or write \"IB/RoCE v1\" to default_roce_mode "
              "in configfs. That setting lasts until the next reboot.");
    }
  }
}

void check_ends_agree(const Case& about, Findings& out) {
  const SurveyedPort* ours = about.host.port_of(about.netdev());
  const SurveyedPort* theirs = about.other == nullptr ? nullptr : about.other->port_of(about.server_netdev());
  if (ours == nullptr || theirs == nullptr || !ours->is_active() || !theirs->is_active()) {
    return;
  }
  const std::string protocol = protocol_at(*ours, End::local);
  const std::string other_protocol = protocol_at(*theirs, End::server);
  const std::vector<Evidence> protocols{{ours->path(), protocol}, {"server:" + theirs->path(), other_protocol}};
  // A RoCE card also answers v1. Soft-RoCE has only v2.
  if (protocol == other_protocol || about.probe->rdma.attempt.worked() ||
      (protocol == "RoCE v1" && theirs->is_roce() && !theirs->is_software())) {
    out.pass("Both ends speak {}.", protocol).evidence = protocols;
    return;
  }
  Finding& finding =
      out.fail("This host speaks {} and the server {}, so ping works and RDMA times out.", protocol, other_protocol);
  finding.evidence = protocols;
  const std::string directory = "/sys/kernel/config/rdma_cm/" + ours->device;
  if (ours->is_software() && other_protocol != "RoCE v1" && !theirs->is_infiniband()) {
    finding.run({"rdma", "link", "delete", ours->device})
        .run({"nfsordma", "setup", theirs->is_iwarp ? "siw" : "rxe", about.netdev()});
  } else if (ours->is_roce() && theirs->is_roce() && !ours->is_software()) {
    finding.advise("This setting lasts until the next reboot.")
        .run({"mkdir", "-p", directory})
        .run(fmt::format("echo '{}' > {}", other_protocol == "RoCE v1" ? "IB/RoCE v1" : other_protocol,
                         shell_word(fmt::format("{}/ports/{}/default_roce_mode", directory, ours->number))));
  } else {
    finding.advise("Use ports of the same kind on both hosts.");
  }
}

}  // namespace

std::vector<Rule> port_rules() {
  using enum Rule::For;
  return {{"port.state", "the ports", any, check_port_state},
          {"port.gsi", "the GSI queue pairs", any, check_gsi},
          {"port.subnet-manager", "the subnet manager", any, check_subnet_manager},
          {"port.width", "the links' lanes", any, check_width},
          {"port.bond", "the bonds", any, check_bonds},
          {"port.bridge", "the bridges", any, check_bridges},
          {"port.ipoib", "IPoIB", any, check_ipoib},
          {"gid.address", "the ports' addresses", any, check_gid_addresses},
          {"gid.ends", "that both ends speak the same RDMA", probe, check_ends_agree},
          {"gid.roce-version", "the RoCE version", any, check_roce_version},
          {"gid.default", "GID 0", any, check_default_gid}};
}

}  // namespace nfsordma::doctor
