#include <cmath>

#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

// What the user-space clients pin for a typical job.
constexpr std::uint64_t enough_memlock = 8_MiB;

// The interface that leads to the other end, or else the only one on a network that the host's own files name.
std::string likely_fabric(const Case& about) {
  std::vector<std::string> netdevs;
  for (const host::Route& route : about.host.routes) {
    add_once(netdevs, route.netdev);
  }
  for (const config::Export& entry : about.host.export_files.or_empty().exports) {
    for (const host::InterfaceAddress& own : about.host.addresses.or_empty()) {
      if (const auto clients = Subnet::parse(entry.client); clients && clients->overlaps(own.subnet())) {
        add_once(netdevs, own.netdev);
      }
    }
  }
  const std::string netdev = about.netdev().empty() && netdevs.size() == 1 ? netdevs.front() : about.netdev();
  // A software device goes on the interface beneath a VLAN, and serves the VLAN from there.
  const host::Interface* found = about.host.interface(netdev);
  return found != nullptr && found->kind == "vlan" && !found->lowers.empty() ? found->lowers.front() : netdev;
}

void report_no_device(const Case& about, Findings& out) {
  Finding& finding = out.fail("This host has no RDMA device, so a mount says \"Protocol error\" or gets no answer.")
                         .seen(host::rdma_class, "empty");
  const bool other_is_iwarp =
      about.other != nullptr && any_of(about.other->ports.or_empty(), [](const auto& port) { return port.is_iwarp; });
  if (const std::string netdev = likely_fabric(about); about.host.in_other_network_namespace) {
    finding.advise(
        "This is a container or another network namespace. Mount on the node, use host networking, or give the "
        "container a virtual function.");
  } else if (netdev.empty() || netdev == "lo") {
    finding.advise("With an RDMA card, load its driver. Without one, run `nfsordma setup rxe NETDEV`.");
  } else {
    finding.advise("With an RDMA card, load its driver. Without one, use software RDMA.")
        .run({"nfsordma", "setup", other_is_iwarp ? "siw" : "rxe", netdev});
  }
}

void report_idle_card(const Case& about, const host::IdleCard& card, Findings& out) {
  const survey::Survey& host = about.host;
  const std::vector<std::string>& path = about.nfs_path();
  const bool is_on_path = any_of(card.netdevs, [&](const std::string& netdev) { return contains(path, netdev); });
  // A software device on the card, or another card's on a bond above it.
  const bool has_device = any_of(host.ports.or_empty(), [&](const survey::SurveyedPort& port) {
    return any_of(port.netdevs, [&](const std::string& top) {
      return any_of(host.stack_of(top), [&](const host::Interface& each) { return contains(card.netdevs, each.name); });
    });
  });
  // A server also has clients that want only TCP. A client's path has only its RDMA mounts.
  const bool has_other_way =
      has_device || (!about.is_client && about.probe == nullptr &&
                     any_of(path, [&](const std::string& netdev) { return host.port_of(netdev) != nullptr; }));
  const bool is_needed = is_on_path ? !has_other_way : host.ports->empty() && (path.empty() || card.is_connectx());
  if (!is_needed && !has_device && !card.is_connectx()) {
    return;  // Many servers have such a card on board, for their other traffic.
  }
  const std::string where = card.netdevs.empty() ? "" : " (" + join(card.netdevs, ", ") + ")";
  Finding& finding = out.add(is_needed ? Status::fail : Status::warn, "The {} card at {}{} {}has no RDMA device.",
                             card.maker, card.address, where, card.is_connectx() ? "" : "may be able to do RDMA, but ")
                         .seen("/sys/bus/pci/devices/" + card.address + "/infiniband", "absent");
  const host::Interface* own = host.interface(card.netdevs.empty() ? "" : card.netdevs.front());
  const host::Interface* bond = own == nullptr ? nullptr : host.interface(own->master);
  if (card.driver == "ice" && bond != nullptr && bond->kind == "bond") {
    finding.seen(own->path() + "/master", bond->name)
        .advise(
            "The driver ice removes a port's RDMA device when the port joins a bond. Take {} out of {}, and give it a "
            "subnet of its own.",
            own->name, bond->name);
  } else if (card.is_module_loaded) {
    finding.advise("Its driver {} is loaded. {}{}", card.rdma_module, card.firmware_advice,
                   card.is_connectx() ? "" : " Not every model has RDMA.");
    return;
  } else {
    finding.advise("The command below loads its RDMA driver. The firmware may also have RDMA turned off. {}",
                   card.firmware_advice);
  }
  if (!card.is_module_loaded) {
    finding.run({"modprobe", card.rdma_module});
  }
}

void report_unfit_port(const Case& about, const survey::SurveyedPort& port, Findings& out) {
  const bool is_only = about.host.ports->empty();
  Finding& finding =
      out.add(is_only ? Status::fail : Status::pass,
              "{} is {}, which has no reliable connections and cannot carry NFS.", port.name(), port.lacks_nfs)
          .seen(port.device_path(), "driver " + port.driver);
  if (is_only) {
    finding.advise("Mount over TCP, with nconnect.");
  }
}

void check_device(const Case& about, Findings& out) {
  const bool has_none = about.host.ports->empty();
  for (const host::IdleCard& card : about.host.idle_cards) {
    report_idle_card(about, card, out);
  }
  for (const survey::SurveyedPort& port : about.host.unfit_ports) {
    report_unfit_port(about, port, out);
  }
  if (has_none && !out.has(Status::fail)) {
    report_no_device(about, out);
  }
  for (const survey::SurveyedPort& port : *about.host.ports) {
    const std::string where = port.netdevs.empty() ? "" : " on " + join(port.netdevs, ", ");
    const char* caveat =
        port.is_software() ? " in software, which shows that RDMA works but not how fast a card is" : "";
    const std::string driver = port.driver.empty() ? "unknown" : port.driver;
    out.pass("{} is {}{}{}.", port.name(), port.protocol(), where, caveat).seen(port.device_path(), "driver " + driver);
  }
}

void check_namespace(const Case& about, Findings& out) {
  if (about.host.in_other_network_namespace &&
      (about.host.ports->empty() || any_of(*about.host.ports, [](const auto& port) { return port.is_software(); }))) {
    out.warn("This is not the host's network namespace, and software RDMA works in no other.")
        .seen("/proc/self/ns/net", "is not the host's")
        .advise("Mount on the node, use host networking, or give the container a virtual function.");
  }
}

void check_user_space(const Case& about, Findings& out) {
  if (!about.host.user_space.or_empty().has_libraries) {
    out.warn(
           "The libraries of rdma-core are not installed, so probes, `link` and the native client cannot use RDMA. "
           "Mounts do not need them.")
        .seen("librdmacm.so.1", "cannot be loaded")
        .run(about.host.distribution.install_command(host::Package::rdma_core));
    return;
  }
  if (about.host.ports->empty()) {
    return;
  }
  const host::UserSpace& user = *about.host.user_space;
  if (!user.has_providers) {
    out.warn("libibverbs has no provider, so probes and tests cannot use the device. Mounts do not need one.")
        .seen("/etc/libibverbs.d", "empty")
        .run(about.host.distribution.install_command(host::Package::providers));
  } else if (user.memlock && *user.memlock < enough_memlock && !about.host.in_container) {
    out.warn("This user may lock only {}, too little for RDMA tests. Mounts are not affected.",
             format_bytes(*user.memlock))
        .seen("ulimit -l", std::to_string(*user.memlock / 1_KiB))
        .advise("Raise memlock in /etc/security/limits.d, or run the tests as root.");
  } else {
    out.pass("User-space tools can use the device.").seen("/etc/libibverbs.d", "has providers");
  }
}

// With Socket Direct, one port is a device on each of two PCIe links. The ports of one card have one link.
const survey::SurveyedPort* other_half_of(const Case& about, const survey::SurveyedPort& port) {
  const auto last_of = [](const std::string& text) { return text.substr(text.empty() ? 0 : text.size() - 1); };
  return first_of(*about.host.ports, [&](const survey::SurveyedPort& other) {
    if (other.device == port.device || port.card_guid.empty() || other.card_guid != port.card_guid || !other.pcie) {
      return false;
    }
    // An interface's name ends in the number of its port.
    return port.pci_address.empty() ? last_of(other.first_netdev()) == last_of(port.first_netdev())
                                    : host::card_of(other.pci_address) != host::card_of(port.pci_address) &&
                                          last_of(other.pci_address) == last_of(port.pci_address);
  });
}

Finding& judge_pcie(const Case& about, const survey::SurveyedPort& port, Findings& out) {
  constexpr double enough = 0.9;  // The port's own headers take about as much.
  const host::PcieLink& link = *port.pcie;
  const double rate = port.gigabits;
  const double capacity = std::floor(link.gigabits());
  if (link.gigabits() >= enough * rate) {
    return out.pass("PCIe gives {} {:.0f} Gb/s, {}enough for its {:.4g} Gb/s.", port.name(), capacity,
                    link.gigabits() < rate ? "about " : "", rate);
  }
  Finding& finding = out.warn("PCIe caps {} near {:.0f} Gb/s, below its {:.4g} Gb/s, on either transport.", port.name(),
                              capacity, rate);
  if (link.lanes < link.most_lanes || link.transfers < link.most_transfers) {
    return finding.advise(
        "The link could run at {:g} GT/s x{}. Use another slot, or check PCIe bifurcation in the BIOS.",
        link.most_transfers, link.most_lanes);
  }
  if (const survey::SurveyedPort* half = other_half_of(about, port)) {
    return finding.advise(
        "{} is the same port on a second PCIe link. Give both an address, and spread the mounts over them.",
        half->name());
  }
  return finding.advise("The PCIe link is already at its maximum, so only other hardware would help.");
}

void check_pcie(const Case& about, Findings& out) {
  for (const survey::SurveyedPort& port : about.cards_in_use()) {
    if (port.pcie && port.gigabits > 0) {
      judge_pcie(about, port, out)
          .seen(port.pcie->path + "/current_link_{speed,width}",
                fmt::format("{}, with {}-byte payloads{}", port.pcie->text(), port.pcie->payload(),
                            port.pcie->packets ? "" : " assumed"))
          .seen(port.path() + "/rate", port.rate);
    } else {
      out.unknown("The PCIe link or the rate of {} cannot be read, as in a virtual machine.", port.name());
    }
  }
}

}  // namespace

std::vector<Rule> device_rules() {
  using enum Rule::For;
  return {{"device.present", "the RDMA devices", any, check_device},
          {"device.namespace", "the network namespace", any, check_namespace},
          {"device.user-space", "what RDMA tests need", any, check_user_space},
          {"pcie.link", "the PCIe link", any, check_pcie}};
}

}  // namespace nfsordma::doctor
