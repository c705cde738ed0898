#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/tree.h"

// What a host runs at boot, and in which order.
namespace nfsordma::host {

// The commands about RDMA, nfsd's start, portlist or read-ahead, and `mount -a` beside them: from enabled units,
// rc.local, udev, cron, and the hooks of network managers.
std::vector<Line> read_boot_commands(const Tree& tree);

// The one that makes a software RDMA device on that interface. Null if none does.
const Line* find_device_maker(const std::vector<Line>& commands, const std::string& netdev);

// "rxe@.service" for an instance of it, and otherwise the name itself.
std::string template_of(const std::string& unit);

// The units that a unit's own files order it against.
struct UnitOrder {
  std::vector<std::string> before;
  std::vector<std::string> after;
};

// From a service's file and drop-ins under /etc. Nothing if it has none, or a saved tree lacks their order.
// Call it after read_boot_commands, which keeps the files with no command out of the recording.
std::optional<UnitOrder> read_unit_order(const Tree& tree, const std::string& unit);

}  // namespace nfsordma::host
