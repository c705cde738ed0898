#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/handle.h"

namespace nfsordma {

using Cpus = std::vector<unsigned>;

// "0-3,8", as the kernel and taskset write it. The order is kept.
std::optional<Cpus> parse_cpu_list(std::string_view text);

// The CPUs that this thread may run on.
Cpus allowed_cpus();

// Throws unless this thread may run on each.
void require_allowed(const Cpus& cpus);

// Keeps this thread, and those that it starts, to these CPUs. Memory that a thread is first to touch comes from its own
// NUMA node, so this places buffers too. An empty list changes nothing.
void run_on(const Cpus& cpus);

// run_on, until the end of the scope.
class RunningOn : NonMovable {
 public:
  explicit RunningOn(const Cpus& cpus) : before_(cpus.empty() ? Cpus() : allowed_cpus()) { run_on(cpus); }
  ~RunningOn() { run_on(before_); }

 private:
  Cpus before_;
};

}  // namespace nfsordma
