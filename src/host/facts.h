#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/address.h"

namespace nfsordma::host {

struct RdmaFacts {
  std::string device;
  std::string driver;
  bool software = false;
  std::string link_layer;
  std::optional<std::string> rate;
  std::optional<std::string> firmware;
  std::optional<unsigned> port;

  static void fields(auto& self, auto& field) {
    field("device", self.device);
    field("driver", self.driver);
    field("software", self.software);
    field("link_layer", self.link_layer);
    field("rate", self.rate);
    field.added("firmware", self.firmware);
    field.added("port", self.port);
  }
};

// What a reader of a result needs to know about one end. Whatever could not be read is absent.
struct HostFacts {
  std::string name;
  std::string kernel;
  std::optional<std::string> cpu;
  unsigned cpu_count = 0;
  std::uint64_t memory = 0;
  bool emulated = false;  // QEMU translates the CPU's instructions in software.
  std::string address;
  std::optional<std::string> netdev;
  std::optional<std::uint64_t> mtu;
  std::optional<RdmaFacts> rdma;
  std::optional<double> port_rate;  // In bytes a second, before any header.
  std::optional<double> pcie_rate;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("kernel", self.kernel);
    field("cpu", self.cpu);
    field("cpu_count", self.cpu_count);
    field("memory_bytes", self.memory);
    field("emulated", self.emulated);
    field("address", self.address);
    field("netdev", self.netdev);
    field("mtu_bytes", self.mtu);
    field("rdma", self.rdma);
    field.added("port_bytes_per_second", self.port_rate);
    field.added("pcie_bytes_per_second", self.pcie_rate);
  }
};

// This host, and the port that has the given address.
HostFacts collect_facts(const Address& local);

}  // namespace nfsordma::host
