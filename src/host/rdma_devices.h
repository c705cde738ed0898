#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"

namespace nfsordma::host {

struct Gid {
  unsigned index = 0;
  std::string value;   // As sysfs spells it: eight groups of four digits.
  std::string type;    // "RoCE v2"; empty if unknown.
  std::string netdev;  // Empty on InfiniBand.

  // Whether RoCE made it from this IP address.
  bool is_for(const Address& address) const;
};

struct RdmaPort {
  unsigned number = 0;
  std::string state;       // "ACTIVE", "DOWN"
  std::string link_layer;  // "Ethernet", "InfiniBand"
  std::string rate;        // "100 Gb/sec (4X EDR)". It means nothing on a software device.
  std::vector<Gid> gids;   // Only the slots in use.
};

struct RdmaDevice {
  std::string name;
  std::string driver;  // "rxe", "siw", "mlx5_core"; empty if unknown. Never taken from the name, which is arbitrary.
  std::vector<RdmaPort> ports;
};

// Soft-RoCE and SoftiWARP, whose speed is that of the CPU.
bool is_software_driver(const std::string& driver);

std::vector<RdmaDevice> read_rdma_devices(const std::string& sysfs = "/sys");
std::string read_rdma_driver(const std::string& device, const std::string& sysfs = "/sys");

struct DevicePort {
  RdmaDevice device;
  RdmaPort port;
};

// The RDMA port that carries a network interface's traffic: RoCE or iWARP on it, or InfiniBand under IPoIB.
std::optional<DevicePort> rdma_port_of(const std::vector<RdmaDevice>& devices, const std::string& netdev,
                                       const std::string& sysfs = "/sys");

}  // namespace nfsordma::host
