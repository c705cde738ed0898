#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "host/tree.h"

namespace nfsordma::host {

inline constexpr const char* rdma_class = "/sys/class/infiniband";

struct Gid {
  unsigned index = 0;
  std::string value;   // As sysfs spells it: eight groups of four digits.
  std::string type;    // "RoCE v2"; empty if unknown.
  std::string netdev;  // Empty on InfiniBand.

  // The IP address that RoCE made it from.
  std::string address() const;
  bool is_link_local() const { return value.starts_with("fe80"); }
  bool is_for(const Address& address) const;
};

// Text that could not be read is empty.
struct RdmaPort {
  std::string device;
  std::string driver;  // "rxe", "siw", "mlx5_core". Never taken from the device's name, which is arbitrary.
  unsigned number = 0;
  std::string state;                 // "ACTIVE", "DOWN"
  std::string physical_state;        // "LinkUp"
  std::string link_layer;            // "Ethernet", "InfiniBand"
  std::string rate;                  // "100 Gb/sec (4X EDR)". It means nothing on a software device.
  bool is_iwarp = false;             // Then its one GID is a MAC address.
  std::string lacks_nfs;             // "Amazon's EFA", if it is of a kind that has no reliable connections.
  std::vector<Gid> gids;             // Only the slots in use.
  std::vector<std::string> netdevs;  // Whose traffic it carries: RoCE or iWARP on them, or InfiniBand under IPoIB.

  bool is_active() const { return state == "ACTIVE"; }
  bool is_infiniband() const { return link_layer == "InfiniBand"; }
  bool is_roce() const { return link_layer == "Ethernet" && !is_iwarp; }
  bool is_software() const;
  bool has_gid_for(const Address& address) const;
  std::string name() const;  // "mlx5_0 port 1"
  std::string device_path() const;
  std::string path() const;
};

// Soft-RoCE and SoftiWARP, whose speed is that of the CPU.
bool is_software_driver(const std::string& driver);

std::vector<RdmaPort> read_rdma_ports(const Tree& tree = {});
std::string read_rdma_driver(const std::string& device, const Tree& tree = {});

// The data that a card's port carries, in Gb/s, before any header. 0 if that is unknown.
double read_data_rate(const RdmaPort& port, const Tree& tree = {});

std::optional<RdmaPort> rdma_port_of(const std::vector<RdmaPort>& ports, const std::string& netdev);

}  // namespace nfsordma::host
