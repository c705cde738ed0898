#pragma once

#include <optional>
#include <string>

#include "base/address.h"
#include "host/tree.h"
#include "link/test.h"

namespace nfsordma::link {

// Where the client's end leaves this host. Whatever is absent follows from the route.
struct LocalPort {
  std::optional<Address> source;
  std::optional<std::string> device;
  std::optional<unsigned> port;
  std::optional<unsigned> gid_index;

  // rdma_cm takes only an address, so this finds the one that leads to the device, port and GID.
  Address address_toward(const Address& server, const Address& by_route, const host::Tree& tree = {}) const;

  // Throws if rdma_cm chose otherwise: a result must never stand under another port's name.
  void require_met_by(const DeviceUsed& used) const;
};

}  // namespace nfsordma::link
