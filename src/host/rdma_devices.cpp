#include "host/rdma_devices.h"

#include <filesystem>

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

constexpr std::size_t ipoib_address_digits = 40;
constexpr std::size_t guid_digits = 16;

std::string without_colons(std::string text) {
  std::erase(text, ':');
  return text;
}

// The last 64 bits of a GID, or of an IPoIB hardware address.
std::string guid_of(const std::string& text) {
  const std::string digits = without_colons(text);
  return digits.substr(digits.size() - std::min(digits.size(), guid_digits));
}

// Tables have holes. An empty slot reads as zeros, after the subnet prefix on InfiniBand.
std::vector<Gid> read_gids(const std::string& port) {
  std::vector<Gid> gids;
  for (const std::string& slot : list_folder(port + "/gids")) {
    const auto index = parse_number(slot);
    const std::string value = read_attribute(fmt::format("{}/gids/{}", port, slot)).value_or("");
    const std::string digits = without_colons(value);
    if (index && digits.find_first_not_of('0', digits.starts_with("fe80") ? 4 : 0) != std::string::npos) {
      gids.push_back({.index = static_cast<unsigned>(*index),
                      .value = value,
                      .type = read_attribute(fmt::format("{}/gid_attrs/types/{}", port, slot)).value_or(""),
                      .netdev = read_attribute(fmt::format("{}/gid_attrs/ndevs/{}", port, slot)).value_or("")});
    }
  }
  return gids;
}

RdmaPort read_port(const std::string& folder, unsigned number) {
  const std::string state = read_attribute(folder + "/state").value_or("");  // "4: ACTIVE"
  return {.number = number,
          .state = std::string(trim(split_once(state, ':').second)),
          .link_layer = read_attribute(folder + "/link_layer").value_or(""),
          .rate = read_attribute(folder + "/rate").value_or(""),
          .gids = read_gids(folder)};
}

}  // namespace

bool Gid::is_for(const Address& address) const {
  const std::string host(split_once(address.host(), '%').first);
  const auto own = Address::parse(value);
  return own && own->host() == (address.is_ipv6() ? host : "::ffff:" + host);
}

bool is_software_driver(const std::string& driver) { return driver == "rxe" || driver == "siw"; }

std::string read_rdma_driver(const std::string& device, const std::string& sysfs) {
  const std::string folder = fmt::format("{}/class/infiniband/{}", sysfs, device);
  // These two come first: a software device's `device` link can lead to the driver of the NIC beneath it.
  if (path_exists(folder + "/parent")) {
    return "rxe";
  }
  if (read_attribute(folder + "/node_desc").value_or("").starts_with("Software iWARP")) {
    return "siw";
  }
  std::error_code unreadable;
  return std::filesystem::read_symlink(folder + "/device/driver", unreadable).filename();
}

std::vector<RdmaDevice> read_rdma_devices(const std::string& sysfs) {
  std::vector<RdmaDevice> devices;
  for (const std::string& name : list_folder(sysfs + "/class/infiniband")) {
    RdmaDevice device{.name = name, .driver = read_rdma_driver(name, sysfs)};
    const std::string ports = fmt::format("{}/class/infiniband/{}/ports", sysfs, name);
    for (const std::string& port : list_folder(ports)) {
      if (const auto number = parse_number(port)) {
        device.ports.push_back(read_port(fmt::format("{}/{}", ports, port), static_cast<unsigned>(*number)));
      }
    }
    devices.push_back(std::move(device));
  }
  return devices;
}

std::optional<DevicePort> rdma_port_of(const std::vector<RdmaDevice>& devices, const std::string& netdev,
                                       const std::string& sysfs) {
  // An IPoIB hardware address has 20 bytes, and ends in its port's GID (RFC 4391, section 9.1.1).
  const std::string address = read_attribute(fmt::format("{}/class/net/{}/address", sysfs, netdev)).value_or("");
  const bool ipoib = without_colons(address).size() == ipoib_address_digits;
  for (const RdmaDevice& device : devices) {
    for (const RdmaPort& port : device.ports) {
      for (const Gid& gid : port.gids) {
        if (ipoib ? guid_of(gid.value) == guid_of(address) : !netdev.empty() && gid.netdev == netdev) {
          return DevicePort{device, port};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace nfsordma::host
