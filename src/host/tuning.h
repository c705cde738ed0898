#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/cpus.h"
#include "host/rdma_devices.h"

// The settings of a host that decide how fast it drives a card. What could not be read is empty.
namespace nfsordma::host {

struct Tuning {
  std::size_t cpu_count = 0;
  std::size_t node_count = 0;
  std::optional<std::uint64_t> node;  // The card's.
  Line local_cpus;
  std::map<unsigned, unsigned> interrupts;  // How many of the card's each CPU takes.
  Line iommu;                               // The type of the card's domain.

  // Of the card's first CPU.
  Line governor;
  std::string frequency_driver;
  Line energy_preference;
  Line deepest_sleep;  // The name of the deepest idle state that is allowed and used.
  Duration wake_time{};
};

Tuning read_tuning(const Tree& tree, const RdmaPort& port);

}  // namespace nfsordma::host
