#include "host/tuning.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/fact.h"
#include "base/files.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

Line setting_in(const Tree& tree, const std::string& path) { return {path, 0, tree.attribute(path)}; }

Cpus cpus_in(const std::string& list) { return parse_cpu_list(list).value_or(Cpus()); }

// In microseconds. tuned's profiles for latency forbid deep sleep this way, and not through sysfs.
std::string ask_for_longest_wake_time() {
  const char* path = "/dev/cpu_dma_latency";
  std::int32_t limit = 0;
  check(::read(open_file(path, O_RDONLY).get(), &limit, sizeof limit), "read", path);
  return std::to_string(limit);
}

void add_idle_states(Tuning& tuning, const Tree& tree, const std::string& directory) {
  const auto limit = Fact<std::string>::from([&] { return tree.ask("cpu-dma-latency", ask_for_longest_wake_time); });
  for (const std::string& state : tree.names_in(directory)) {
    const auto number = [&](const char* name) {
      return parse_number(tree.attribute(fmt::format("{}/{}/{}", directory, state, name)));
    };
    const std::uint64_t latency = number("latency").value_or(0);
    if (number("disable") != 1U && number("time") != 0U &&
        latency <= parse_number(trim(limit.or_empty())).value_or(UINT32_MAX)) {
      tuning.deepest_sleep = setting_in(tree, fmt::format("{}/{}/name", directory, state));
      tuning.wake_time = std::chrono::microseconds(latency);
    }
  }
}

}  // namespace

Tuning read_tuning(const Tree& tree, const RdmaPort& port) {
  const std::string device = port.device_path() + "/device";
  Tuning tuning{.cpu_count = cpus_in(tree.attribute("/sys/devices/system/cpu/online")).size(),
                .node_count = cpus_in(tree.attribute("/sys/devices/system/node/online")).size(),
                .node = parse_number(tree.attribute(device + "/numa_node")),
                .local_cpus = setting_in(tree, device + "/local_cpulist"),
                .iommu = setting_in(tree, device + "/iommu_group/type")};
  for (const std::string& number : tree.names_in(device + "/msi_irqs")) {
    if (const Cpus cpus = cpus_in(tree.attribute("/proc/irq/" + number + "/effective_affinity_list"));
        cpus.size() == 1) {
      ++tuning.interrupts[cpus.front()];
    }
  }
  const Cpus local = cpus_in(tuning.local_cpus.text);
  const std::string cpu = fmt::format("/sys/devices/system/cpu/cpu{}", local.empty() ? 0 : local.front());
  tuning.governor = setting_in(tree, cpu + "/cpufreq/scaling_governor");
  tuning.frequency_driver = tree.attribute(cpu + "/cpufreq/scaling_driver");
  tuning.energy_preference = setting_in(tree, cpu + "/cpufreq/energy_performance_preference");
  add_idle_states(tuning, tree, cpu + "/cpuidle");
  return tuning;
}

}  // namespace nfsordma::host
