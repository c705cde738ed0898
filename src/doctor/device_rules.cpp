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
  const std::string netdev = !about.netdev().empty() ? about.netdev() : netdevs.size() == 1 ? netdevs.front() : "";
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
        "This is a container or another network namespace. Mount on the node, or give it host networking or a virtual "
        "function.");
  } else if (netdev.empty() || netdev == "lo") {
    finding.advise("With an RDMA card, load its driver. Without one, run `nfsordma setup rxe NETDEV`.");
  } else {
    finding.advise("With an RDMA card, load its driver. Without one, use software RDMA.")
        .run({"nfsordma", "setup", other_is_iwarp ? "siw" : "rxe", netdev});
  }
}

void check_device(const Case& about, Findings& out) {
  const bool has_none = about.host.ports->empty();
  for (const host::IdleCard& card : about.host.idle_cards) {
    out.add(has_none || contains(card.netdevs, about.netdev()) ? Status::fail : Status::warn,
            "The ConnectX card at {} has no RDMA device.", card.address)
        .seen("/sys/bus/pci/devices/" + card.address + "/infiniband", "absent")
        .advise(
            "If loading its driver does not help, check `devlink dev param show pci/{} name enable_roce`, and then the "
            "firmware.",
            card.address)
        .run({"modprobe", card.rdma_module()});
  }
  if (has_none && out.empty()) {
    report_no_device(about, out);
  }
  for (const survey::SurveyedPort& port : *about.host.ports) {
    out.pass("{} is {}{}{}.", port.name(),
             port.is_iwarp    ? "iWARP"
             : port.is_roce() ? "RoCE"
                              : port.link_layer,
             port.netdevs.empty() ? "" : " on " + join(port.netdevs, ", "),
             port.is_software() ? " in software, which proves function and not speed" : "")
        .seen(port.device_path(), "driver " + (port.driver.empty() ? "unknown" : port.driver));
  }
}

void check_namespace(const Case& about, Findings& out) {
  if (about.host.in_other_network_namespace &&
      (about.host.ports->empty() || any_of(*about.host.ports, [](const auto& port) { return port.is_software(); }))) {
    out.warn("This is not the host's network namespace, and software RDMA works only there.")
        .seen("/proc/self/ns/net", "is not the host's")
        .advise("Mount on the node, use host networking, or give the container a virtual function.");
  }
}

void check_user_space(const Case& about, Findings& out) {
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

void check_pcie(const Case& about, Findings& out) {
  for (const survey::SurveyedPort& port : *about.host.ports) {
    const double rate = std::strtod(port.rate.c_str(), nullptr);
    if (port.is_software() || port.physical_state != "LinkUp") {
      continue;  // Its rate is a placeholder.
    }
    if (!port.pcie || rate <= 0) {
      out.unknown("The PCIe link or the rate of {} cannot be read, as in a virtual machine.", port.name());
      continue;
    }
    const host::PcieLink& link = *port.pcie;
    const bool caps = link.gigabits() < rate;
    Finding& finding =
        caps ? out.add(about.severity(port), "PCIe caps {} near {:.0f} Gb/s, below its {:g} Gb/s, on either transport.",
                       port.name(), std::floor(link.gigabits()), rate)
             : out.pass("PCIe gives {} {:.0f} Gb/s, enough for its {:g} Gb/s.", port.name(),
                        std::floor(link.gigabits()), rate);
    finding.seen(link.path + "/current_link_{speed,width}", link.text()).seen(port.path() + "/rate", port.rate);
    if (caps && (link.lanes < link.most_lanes || link.transfers < link.most_transfers)) {
      finding.advise("It could run at {:g} GT/s x{}. Use another slot, or check the BIOS's lane splitting.",
                     link.most_transfers, link.most_lanes);
    } else if (caps) {
      finding.status = Status::warn;
      finding.advise("That link can go no faster, so only other hardware would help.");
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
