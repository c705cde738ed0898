#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"

namespace nfsordma::host {

struct InterfaceAddress {
  std::string netdev;
  Address address;
};

std::vector<InterfaceAddress> read_interface_addresses();

// The interface that has this address.
std::optional<std::string> interface_with(const Address& address);

bool interface_exists(const std::string& netdev);
bool interface_is_up(const std::string& netdev);

}  // namespace nfsordma::host
