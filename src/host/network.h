#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "host/tree.h"

namespace nfsordma::host {

struct InterfaceAddress {
  std::string netdev;
  Address address;
  unsigned prefix = 0;

  bool is_link_local() const { return address.host().starts_with("fe80:"); }
  std::string text() const;  // "192.0.2.1/24"
  Subnet subnet() const { return Subnet::parse(text()).value(); }
};

std::vector<InterfaceAddress> read_interface_addresses(const Tree& tree = {});

// The interface that has this address.
std::optional<std::string> interface_with(const Address& address);

// Text that could not be read is empty.
struct Interface {
  std::string name;
  std::string kind;  // "vlan", "bridge", "bond"; empty for an ordinary one.
  std::string mac;
  std::optional<std::uint64_t> mtu;
  std::string state;                // "up", "down"
  bool is_enabled = true;           // By the admin, whatever its cable does.
  std::string master;               // Its bond or bridge.
  std::vector<std::string> lowers;  // The members of a bond or bridge, or what is beneath a VLAN.
  std::string pci_address;
  std::string mode;  // Of a bond, such as "802.3ad 4", or of IPoIB.

  std::string path() const { return "/sys/class/net/" + name; }

  // What the kernel makes of the MAC when addr_gen_mode is 0, and RoCE of it for GID 0 (RFC 4291, appendix A).
  std::optional<Address> eui64_address() const;
};

Interface read_interface(const Tree& tree, const std::string& name);
std::vector<Interface> read_interfaces(const Tree& tree);

// The interface itself, and all those beneath it, as beneath a VLAN, a bond or a bridge.
std::vector<Interface> stack_of(const std::string& name, const std::function<Interface(const std::string&)>& find);

// How this host would reach another.
struct Route {
  std::string host;  // As it was named.
  std::string address;
  std::string source;  // These two are empty if there is no route.
  std::string netdev;

  static void fields(auto& self, auto& field) {
    field("host", self.host);
    field("address", self.address);
    field("source", self.source);
    field("netdev", self.netdev);
  }
};

// Sends nothing.
Route find_route(const std::string& host, const Address& address);

}  // namespace nfsordma::host
