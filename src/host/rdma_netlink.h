#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/netlink.h"

// What the kernel's RDMA netlink interface tells, as the `rdma` command shows it.
namespace nfsordma::host {

NetlinkRequest rdma_request(unsigned command, unsigned flags, const std::string& action);

// Nothing if there is no such device.
std::optional<std::uint32_t> rdma_device_index(const std::string& device);

// Of one device. Saved trees hold this.
struct QueuePairs {
  unsigned connections = 0;         // Of the kernel and of every process, in any namespace.
  unsigned kernel_connections = 0;  // Such as those of NFS.
  // Of the queue pair that carries every connection request. Nothing if there is none, as on iWARP.
  std::optional<bool> gsi_has_failed;

  static void fields(auto& self, auto& field) {
    field("connections", self.connections);
    field("kernel_connections", self.kernel_connections);
    field("gsi_has_failed", self.gsi_has_failed);
  }
};

// The kernel asks the driver about each one, which on a card is a command to its firmware.
QueuePairs ask_for_queue_pairs(const std::string& device);

}  // namespace nfsordma::host
