#include "counters/host_usage.h"

#include <fmt/core.h>

#include "base/text.h"
#include "host/rdma_devices.h"

namespace nfsordma::counters {
namespace {

// "cpu0 user nice system idle iowait irq softirq steal". Time that the hypervisor took was not spent by us.
void add_cpus(HostUsage& usage, std::string_view stat) {
  const Duration tick = Duration(1s) / ::sysconf(_SC_CLK_TCK);
  const Duration now = Clock::now().time_since_epoch();
  for (const std::string_view line : split(stat, '\n')) {
    if (line.starts_with("cpu ")) {
      const auto columns = words(line);
      for (const std::size_t column : {4U, 5U, 8U}) {
        usage.idle += tick * (column < columns.size() ? parse_number(columns[column]).value_or(0) : 0);
      }
    } else if (line.starts_with("cpu")) {
      // Each "cpuN" line adds the clock once, so two samples differ by the elapsed time times the number of CPUs.
      // That holds only while the same CPUs are online.
      usage.capacity += now;
    }
  }
}

Count read_disk_bytes(const host::Tree& tree) {
  const std::string vmstat = tree.attribute("/proc/vmstat");
  for (const std::string_view line : split(vmstat, '\n')) {
    if (const auto [name, kibibytes] = split_once(line, ' '); name == "pgpgin" && parse_number(kibibytes)) {
      return *parse_number(kibibytes) * 1_KiB;
    }
  }
  return std::nullopt;
}

Count read_fabric_errors(const CounterSource& source, const host::Tree& tree) {
  const std::string ports = fmt::format("{}/{}/ports", host::rdma_class, source.rdma_device);
  Count errors;
  for (const std::string& port :
       source.rdma_port ? std::vector{std::to_string(*source.rdma_port)} : tree.names_in(ports)) {
    for (const char* name : fabric_error_counters) {
      errors = sum_of(errors, parse_number(tree.attribute(fmt::format("{}/{}/hw_counters/{}", ports, port, name))));
    }
    // InfiniBand's own.
    for (const char* name : {"symbol_error", "port_rcv_errors", "port_xmit_discards", "link_error_recovery"}) {
      errors = sum_of(errors, parse_number(tree.attribute(fmt::format("{}/{}/counters/{}", ports, port, name))));
    }
  }
  return errors;
}

Count rise(Count from, Count to, double share = 1) {
  if (!from || !to || *to < *from) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(static_cast<double>(*to - *from) * share);
}

}  // namespace

CounterSource counter_source_of(const host::HostFacts& facts) {
  const host::RdmaFacts rdma = facts.rdma.value_or(host::RdmaFacts{});
  return {facts.netdev.value_or(""), rdma.device, rdma.port};
}

HostUsage HostUsage::since(const HostUsage& before, double share) const {
  // The kernel's iowait can run backwards.
  const auto part_of = [&](Duration time) { return std::chrono::duration_cast<Duration>(std::max(time, 0ns) * share); };
  return {part_of(capacity - before.capacity),       part_of(idle - before.idle),
          rise(before.disk_read, disk_read, share),  rise(before.port_bytes, port_bytes, share),
          rise(before.fabric_errors, fabric_errors), rise(before.link_drops, link_drops)};
}

void HostUsage::trim_idle_time(double share_at_work) {
  const Duration worked = busy();
  capacity = std::max(std::chrono::duration_cast<Duration>(capacity * std::min(share_at_work, 1.0)), worked);
  idle = capacity - worked;
}

HostUsage& HostUsage::operator+=(const HostUsage& other) {
  capacity += other.capacity;
  idle += other.idle;
  for (const auto count :
       {&HostUsage::disk_read, &HostUsage::port_bytes, &HostUsage::fabric_errors, &HostUsage::link_drops}) {
    this->*count = sum_of(this->*count, other.*count);
  }
  return *this;
}

HostUsage read_usage(const CounterSource& source, const host::Tree& tree) {
  const auto of_netdev = [&](const char* name) {
    return parse_number(tree.attribute(fmt::format("/sys/class/net/{}/{}", source.netdev, name)));
  };
  const auto stat = tree.read("/proc/stat");
  if (!stat) {
    throw cannot_test("there is no /proc/stat");
  }
  HostUsage usage;
  add_cpus(usage, *stat);
  usage.disk_read = read_disk_bytes(tree);
  if (const Count received = of_netdev("statistics/rx_bytes"), sent = of_netdev("statistics/tx_bytes");
      received && sent) {
    usage.port_bytes = *received + *sent;
  }
  usage.fabric_errors = read_fabric_errors(source, tree);
  usage.link_drops = of_netdev("carrier_down_count");
  return usage;
}

Json to_peer(Json usage) {
  for (const char* key : {"disk_read_bytes", "fabric_errors", "link_drops"}) {
    if (usage.is_object() && usage[key].is_null()) {
      usage[key] = 0U;
      usage["absent"][key] = nullptr;
    }
  }
  return usage;
}

Json from_peer(Json usage) {
  if (usage.contains("absent") && usage["absent"].is_object()) {
    usage.update(Json(usage["absent"]));
  }
  return usage;
}

}  // namespace nfsordma::counters
