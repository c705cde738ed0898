#include "host/network.h"

#include <ifaddrs.h>
#include <net/if.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

Handle<ifaddrs, ::freeifaddrs> list_interfaces() {
  ifaddrs* list = nullptr;
  check(::getifaddrs(&list), "list the network interfaces");
  return Handle<ifaddrs, ::freeifaddrs>(list);
}

}  // namespace

std::vector<InterfaceAddress> read_interface_addresses() {
  std::vector<InterfaceAddress> addresses;
  const auto list = list_interfaces();
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr &&
        (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6)) {
      // "eth0:1" is a label on eth0.
      addresses.push_back({std::string(split_once(entry->ifa_name, ':').first), Address(*entry->ifa_addr)});
    }
  }
  return addresses;
}

std::optional<std::string> interface_with(const Address& address) {
  for (const InterfaceAddress& entry : read_interface_addresses()) {
    if (entry.address.host() == address.host()) {
      return entry.netdev;
    }
  }
  return std::nullopt;
}

bool interface_exists(const std::string& netdev) {
  return netdev.size() < IF_NAMESIZE && netdev.find(':') == std::string::npos && ::if_nametoindex(netdev.c_str()) != 0;
}

bool interface_is_up(const std::string& netdev) {
  const auto list = list_interfaces();
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (netdev == entry->ifa_name) {
      return (entry->ifa_flags & IFF_RUNNING) != 0;
    }
  }
  return false;
}

}  // namespace nfsordma::host
