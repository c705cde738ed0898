#include "counters/host_usage.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/rdma_devices.h"

namespace nfsordma::counters {
namespace {

std::optional<std::uint64_t> read_count(const std::string& path) {
  return parse_number(read_attribute(path).value_or(""));
}

// "cpu0 user nice system idle iowait irq softirq steal". Time that the hypervisor took was not spent by us.
void add_cpus(HostUsage& usage) {
  const Duration tick = Duration(1s) / ::sysconf(_SC_CLK_TCK);
  const std::string stat = read_file("/proc/stat");
  const Duration now = Clock::now().time_since_epoch();
  for (const std::string_view line : split(stat, '\n')) {
    const auto parts = line.starts_with("cpu") ? words(line) : std::vector<std::string_view>();
    if (parts.size() > 8 && parts[0] == "cpu") {
      for (const std::size_t column : {4U, 5U, 8U}) {
        usage.idle += tick * parse_number(parts[column]).value_or(0);
      }
    } else if (!parts.empty()) {
      usage.capacity += now;
    }
  }
}

}  // namespace

CounterSource counter_source_of(const host::HostFacts& facts) {
  return {facts.netdev.value_or(""), facts.rdma ? facts.rdma->device : ""};
}

HostUsage HostUsage::since(const HostUsage& before, double share) const {
  const auto rise = [&]<class Count>(Count from, Count to) {
    return static_cast<Count>(static_cast<double>(to - std::min(from, to)) * share);
  };
  return {Duration(rise(before.capacity.count(), capacity.count())),
          Duration(rise(before.idle.count(), idle.count())),
          rise(before.disk_read, disk_read),
          port_bytes && before.port_bytes ? std::optional(rise(*before.port_bytes, *port_bytes)) : std::nullopt,
          fabric_errors - std::min(before.fabric_errors, fabric_errors),
          link_drops - std::min(before.link_drops, link_drops)};
}

void HostUsage::trim_idle_time(double share_at_work) {
  const Duration worked = busy();
  capacity = std::max(std::chrono::duration_cast<Duration>(capacity * std::min(share_at_work, 1.0)), worked);
  idle = capacity - worked;
}

HostUsage& HostUsage::operator+=(const HostUsage& other) {
  capacity += other.capacity;
  idle += other.idle;
  disk_read += other.disk_read;
  port_bytes = other.port_bytes ? port_bytes.value_or(0) + *other.port_bytes : port_bytes;
  fabric_errors += other.fabric_errors;
  link_drops += other.link_drops;
  return *this;
}

HostUsage read_usage(const CounterSource& counter_source) {
  HostUsage usage;
  add_cpus(usage);
  const std::string vmstat = read_attribute("/proc/vmstat").value_or("");
  for (const std::string_view line : split(vmstat, '\n')) {
    if (line.starts_with("pgpgin ")) {
      usage.disk_read = parse_number(split_once(line, ' ').second).value_or(0) * 1_KiB;
    }
  }
  const std::string statistics = fmt::format("/sys/class/net/{}/statistics", counter_source.netdev);
  if (const auto received = read_count(statistics + "/rx_bytes")) {
    usage.port_bytes = *received + read_count(statistics + "/tx_bytes").value_or(0);
  }
  usage.link_drops = read_count(fmt::format("/sys/class/net/{}/carrier_down_count", counter_source.netdev)).value_or(0);
  const std::string ports = fmt::format("{}/{}/ports", host::rdma_class, counter_source.rdma_device);
  for (const std::string& port : list_directory(ports)) {
    for (const char* name : fabric_error_counters) {
      usage.fabric_errors += read_count(fmt::format("{}/{}/hw_counters/{}", ports, port, name)).value_or(0);
    }
    for (const char* name : {"symbol_error", "port_rcv_errors", "port_xmit_discards", "link_error_recovery"}) {
      usage.fabric_errors += read_count(fmt::format("{}/{}/counters/{}", ports, port, name)).value_or(0);
    }
  }
  return usage;
}

}  // namespace nfsordma::counters
