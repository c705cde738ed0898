#include "host/rdma_devices.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

constexpr std::size_t mac_digits = 12;
constexpr std::size_t ipoib_address_digits = 40;
constexpr std::size_t guid_digits = 16;

std::string without_colons(const std::string& text) { return replace_all(text, ":", ""); }

// Tables have holes. An empty slot reads as zeros, after the subnet prefix on InfiniBand.
std::vector<Gid> read_gids(const Tree& tree, const std::string& port) {
  std::vector<Gid> gids;
  for (const std::string& slot : tree.names_in(port + "/gids")) {
    const auto index = parse_number(slot);
    const std::string path = fmt::format("{}/gids/{}", port, slot);
    const std::string value = tree.attribute(path);
    if (index && value.find_first_not_of("0:", value.starts_with("fe80") ? 4 : 0) != std::string::npos) {
      gids.push_back({.index = static_cast<unsigned>(*index),
                      .value = value,
                      .type = tree.attribute(fmt::format("{}/gid_attrs/types/{}", port, slot)),
                      .netdev = tree.attribute(fmt::format("{}/gid_attrs/ndevs/{}", port, slot))});
    } else {
      tree.forget(path);
    }
  }
  return gids;
}

// An IPoIB hardware address ends in its port's GUID (RFC 4391, section 9.1.1). An iWARP GID starts with the MAC.
bool is_address_of(const RdmaPort& port, const std::string& hardware_address) {
  const std::string digits = without_colons(hardware_address);
  return any_of(port.gids, [&](const Gid& gid) {
    const std::string own = without_colons(gid.value);
    if (port.is_iwarp) {
      return digits.size() == mac_digits && own.starts_with(digits);
    }
    return digits.size() == ipoib_address_digits && own.ends_with(digits.substr(ipoib_address_digits - guid_digits));
  });
}

std::vector<std::string> find_netdevs(const Tree& tree, const RdmaPort& port) {
  std::vector<std::string> netdevs{tree.attribute(port.device_path() + "/parent")};
  for (const Gid& gid : port.gids) {
    add_once(netdevs, gid.netdev);
  }
  if (!port.is_roce()) {  // Only RoCE's GIDs name their interfaces.
    for (const std::string& name : tree.names_in("/sys/class/net")) {
      // A VLAN has the MAC of the interface beneath it, unless it was given its own.
      const std::string address = tree.attribute(fmt::format("/sys/class/net/{}/address", name));
      const auto is_beneath = [&](const std::string& lower) {
        return tree.shows(fmt::format("/sys/class/net/{}/lower_{}", name, lower));
      };
      if (address.empty() ? any_of(netdevs, is_beneath) : is_address_of(port, address)) {
        add_once(netdevs, name);
      }
    }
  }
  std::erase(netdevs, "");
  return netdevs;
}

RdmaPort read_port(const Tree& tree, const std::string& device, unsigned number) {
  RdmaPort port{.device = device, .driver = read_rdma_driver(device, tree), .number = number};
  const auto named_state = [&](const char* name) {  // "4: ACTIVE"
    return std::string(trim(split_once(tree.attribute(port.path() + name), ':').second));
  };
  port.state = named_state("/state");
  port.physical_state = named_state("/phys_state");
  port.link_layer = tree.attribute(port.path() + "/link_layer");
  port.rate = tree.attribute(port.path() + "/rate");
  const std::string node_type = tree.attribute(port.device_path() + "/node_type");
  port.is_iwarp = node_type.ends_with("RNIC");
  if (port.driver == "efa" || node_type.ends_with("unspecified")) {
    port.lacks_nfs = "Amazon's EFA";
  } else if (mentions(node_type, {"usNIC"})) {
    port.lacks_nfs = "Cisco's usNIC";
  }
  port.gids = read_gids(tree, port.path());
  port.netdevs = find_netdevs(tree, port);
  return port;
}

}  // namespace

std::string Gid::address() const {
  const auto parsed = Address::parse(value);
  const std::string text = parsed ? parsed->host() : value;
  const std::string mapped = "::ffff:";
  return text.starts_with(mapped) ? text.substr(mapped.size()) : text;
}

bool Gid::is_for(const Address& address) const { return this->address() == split_once(address.host(), '%').first; }

bool RdmaPort::is_software() const { return is_software_driver(driver); }

bool RdmaPort::has_gid_for(const Address& address) const {
  return any_of(gids, [&](const Gid& gid) { return gid.is_for(address); });
}

std::string RdmaPort::name() const { return fmt::format("{} port {}", device, number); }
std::string RdmaPort::device_path() const { return fmt::format("{}/{}", rdma_class, device); }
std::string RdmaPort::path() const { return fmt::format("{}/ports/{}", device_path(), number); }

bool is_software_driver(const std::string& driver) { return driver == "rxe" || driver == "siw"; }

std::string read_rdma_driver(const std::string& device, const Tree& tree) {
  const std::string directory = fmt::format("{}/{}", rdma_class, device);
  // These two come first: a software device's `device` link can lead to the driver of the NIC beneath it.
  if (tree.shows(directory + "/parent")) {
    return "rxe";
  }
  if (tree.attribute(directory + "/node_desc").starts_with("Software iWARP")) {
    return "siw";
  }
  return name_of_file(tree.link_target(directory + "/device/driver"));
}

std::vector<RdmaPort> read_rdma_ports(const Tree& tree) {
  std::vector<RdmaPort> ports;
  for (const std::string& device : tree.list(rdma_class)) {
    for (const std::string& port : tree.list(fmt::format("{}/{}/ports", rdma_class, device))) {
      if (const auto number = parse_number(port)) {
        ports.push_back(read_port(tree, device, static_cast<unsigned>(*number)));
      }
    }
  }
  return ports;
}

// On InfiniBand, `rate` is the signalling rate. On Ethernet, Linux 6.1 rounds it to 10, 25, 40 or 100 for most drivers.
double read_data_rate(const RdmaPort& port, const Tree& tree) {
  const double rate = std::strtod(port.rate.c_str(), nullptr);
  if (!port.is_infiniband()) {
    for (const std::string& netdev : port.netdevs) {
      const std::string path = "/sys/class/net/" + netdev;  // A bond has no device, and the speed of all its members.
      if (const auto megabits = parse_number(tree.attribute(path + "/speed"));
          megabits > 0U && tree.shows(path + "/device")) {
        return static_cast<double>(*megabits) / 1000;
      }
    }
    return rate;
  }
  // Older kernels give SDR no name.
  if (mentions(port.rate, {"SDR)", "DDR)", "QDR)", "X)"})) {
    return rate * 8 / 10;
  }
  return mentions(port.rate, {"FDR)"}) ? rate / 14 * 14.0625 * 64 / 66 : rate;
}

std::optional<RdmaPort> rdma_port_of(const std::vector<RdmaPort>& ports, const std::string& netdev) {
  const RdmaPort* found = first_of(ports, [&](const RdmaPort& port) { return contains(port.netdevs, netdev); });
  return found == nullptr ? std::nullopt : std::optional(*found);
}

}  // namespace nfsordma::host
