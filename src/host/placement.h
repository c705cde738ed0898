#pragma once

#include <optional>

#include "base/address.h"
#include "base/cpus.h"
#include "host/tree.h"

namespace nfsordma::host {

struct NumaNode {
  unsigned number = 0;
  Cpus cpus;
};

// Of the card that has this address. Nothing on a host with one node, or if the firmware does not say.
std::optional<NumaNode> node_of_port(const Address& local, const Tree& tree = {});

// Where the threads of a test run.
struct Placement {
  Cpus pinned;                   // One for each thread, in turn.
  std::optional<NumaNode> node;  // Or all on this.

  Cpus for_thread(std::size_t index) const;
  unsigned cpu_count(const Cpus& allowed) const;
  std::optional<unsigned> node_number() const { return node ? std::optional(node->number) : std::nullopt; }
};

// As asked. Otherwise on the card's node, if that has an allowed CPU for each thread. Otherwise anywhere.
Placement place_threads(std::size_t count, const Cpus& asked, std::optional<NumaNode> near, const Cpus& allowed);

}  // namespace nfsordma::host
