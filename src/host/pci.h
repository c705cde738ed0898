#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/rdma_devices.h"

namespace nfsordma::host {

// In bytes, from a card's configuration space, which only root may read.
struct PciePackets {
  unsigned payload = 0;
  unsigned most_payload = 0;  // That the card could take.
  unsigned read_request = 0;
};

struct PcieLink {
  std::string path;
  double transfers = 0;  // In GT/s a lane.
  unsigned lanes = 0;
  double most_transfers = 0;
  unsigned most_lanes = 0;
  std::optional<PciePackets> packets;

  unsigned payload() const { return packets ? packets->payload : 256; }
  double gigabits() const;  // Of data a second.
  std::string text() const;
};

// The slowest link between a port's card and the CPU. Nothing for a software device or a virtual function.
std::optional<PcieLink> read_pcie_link(const Tree& tree, const RdmaPort& port);

// "0000:3b:00.1" is a function of the card "0000:3b:00".
std::string card_of(const std::string& pci_address);

// A network function that can do RDMA, or may, and for which the kernel has no RDMA device.
struct IdleCard {
  std::string address;
  std::string maker;
  std::string driver;
  std::string rdma_module;
  std::string firmware_advice;  // How RDMA is turned on, where the module alone does not do it.
  bool is_module_loaded = false;
  std::vector<std::string> netdevs;

  // Of the other makers' models, only some have RDMA.
  bool is_connectx() const { return rdma_module.starts_with("mlx"); }
};

std::vector<IdleCard> read_idle_cards(const Tree& tree);

}  // namespace nfsordma::host
