#include "host/network.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <bit>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/handle.h"
#include "base/ranges.h"
#include "base/socket.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

// A line for each: "eth1 192.0.2.1/24".
std::string list_addresses() {
  ifaddrs* first = nullptr;
  check(::getifaddrs(&first), "list the network interfaces");
  const Handle<ifaddrs, ::freeifaddrs> list(first);
  std::string text;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr ||
        (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6)) {
      continue;
    }
    const Address mask(*entry->ifa_netmask);
    InterfaceAddress found{.address = Address(*entry->ifa_addr)};
    for (const std::byte byte : mask.bytes()) {
      found.prefix += static_cast<unsigned>(std::popcount(std::to_integer<unsigned>(byte)));
    }
    // "eth0:1" is a label on eth0.
    text += fmt::format("{} {}\n", split_once(entry->ifa_name, ':').first, found.text());
  }
  return text;
}

}  // namespace

std::string InterfaceAddress::text() const {
  return fmt::format("{}/{}", split_once(address.host(), '%').first, prefix);
}

std::vector<InterfaceAddress> read_interface_addresses(const Tree& tree) {
  std::vector<InterfaceAddress> addresses;
  const std::string text = tree.ask("addresses", list_addresses);
  for (const std::string_view line : split(text, '\n')) {
    const auto [netdev, network] = split_once(trim(line), ' ');
    const auto [host, prefix] = split_once(network, '/');
    if (Subnet::parse(std::string(network)) && parse_number(prefix)) {
      addresses.push_back(
          {std::string(netdev), *Address::parse(std::string(host)), static_cast<unsigned>(*parse_number(prefix))});
    }
  }
  return addresses;
}

std::optional<std::string> interface_with(const Address& address) {
  if (const std::string host = address.host(); host.find('%') != std::string::npos) {
    return std::string(split_once(host, '%').second);
  }
  for (const InterfaceAddress& entry : read_interface_addresses()) {
    if (entry.address.host() == address.host()) {
      return entry.netdev;
    }
  }
  return std::nullopt;
}

std::optional<Address> Interface::eui64_address() const {
  const auto bytes = split(mac, ':');
  if (bytes.size() != 6) {
    return std::nullopt;
  }
  const auto first = std::strtoul(std::string(bytes[0]).c_str(), nullptr, 16) ^ 2U;  // The universal/local bit.
  return Address::parse(
      fmt::format("fe80::{:02x}{}:{}ff:fe{}:{}{}", first, bytes[1], bytes[2], bytes[3], bytes[4], bytes[5]));
}

Interface read_interface(const Tree& tree, const std::string& name) {
  Interface found{.name = name};
  const std::string path = found.path();
  for (const Line& line : tree.grep(path + "/uevent", [](auto text) { return text.starts_with("DEVTYPE="); })) {
    found.kind = split_once(line.text, '=').second;
  }
  found.mac = tree.attribute(path + "/address");
  found.mtu = parse_number(tree.attribute(path + "/mtu"));
  found.state = tree.attribute(path + "/operstate");
  const std::string flags = tree.attribute(path + "/flags");
  found.is_enabled = flags.empty() || (std::strtoul(flags.c_str(), nullptr, 16) & IFF_UP) != 0;
  found.master = name_of_file(tree.link_target(path + "/master"));
  found.pci_address = name_of_file(tree.link_target(path + "/device"));
  for (const std::string& entry : tree.names_in(path)) {
    if (entry.starts_with("lower_")) {
      found.lowers.emplace_back(split_once(entry, '_').second);
    } else if (entry == "bonding" || entry == "mode") {
      found.mode = tree.attribute(path + (entry == "mode" ? "/mode" : "/bonding/mode"));
    } else {
      tree.forget_name(fmt::format("{}/{}", path, entry));
    }
  }
  return found;
}

std::vector<Interface> read_interfaces(const Tree& tree) {
  std::vector<Interface> interfaces;
  for (const std::string& name : tree.list("/sys/class/net")) {
    if (name != "bonding_masters") {
      interfaces.push_back(read_interface(tree, name));
    }
  }
  return interfaces;
}

std::vector<Interface> stack_of(const std::string& name, const std::function<Interface(const std::string&)>& find) {
  std::vector<Interface> stack{find(name)};
  for (std::size_t next = 0; next < stack.size(); ++next) {
    for (const std::string& lower : std::vector(stack[next].lowers)) {
      if (find_named(stack, lower) == nullptr) {
        stack.push_back(find(lower));
      }
    }
  }
  return stack;
}

Route find_route(const std::string& host, const Address& address) {
  Route route{host, address.host()};
  try {
    const Address source = source_address_for(address);
    route.source = source.host();
    route.netdev = interface_with(source).value_or("");
  } catch (const Error&) {
    // No route.
  }
  return route;
}

}  // namespace nfsordma::host
