#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fact.h"
#include "counters/drivers.h"
#include "host/network.h"
#include "host/pci.h"
#include "host/rdma_netlink.h"
#include "host/tuning.h"

namespace nfsordma::survey {

struct Tos {
  unsigned value = 0;
  std::string source;
  bool is_forced = false;  // On the connections that this port accepts too.
};

struct SurveyedPort : host::RdmaPort {
  std::string pci_address;
  std::string card_guid;  // The same for every function of a card.
  std::optional<host::PcieLink> pcie;
  double gigabits = 0;            // Of data.
  counters::FabricCounts counts;  // Since the driver loaded.
  std::uint64_t packets = 0;      // Likewise. 0 if that is unknown.
  bool lacks_guid = false;
  std::string roce_mode;         // Only if the admin has chosen one.
  Fact<Tos> tos;                 // Of a RoCE connection that this host opens.
  host::Tuning tuning;           // Only for a card.
  host::QueuePairs queue_pairs;  // Only for Soft-RoCE.

  std::string protocol() const;  // "iWARP", "RoCE", "InfiniBand"
  std::string first_netdev() const { return netdevs.empty() ? "" : netdevs.front(); }
};

std::vector<SurveyedPort> survey_ports(const host::Tree& tree);

}  // namespace nfsordma::survey
