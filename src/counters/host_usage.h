#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/units.h"
#include "host/facts.h"

// What a whole host has done, whichever process, kernel thread or interrupt did it.
namespace nfsordma::counters {

// Of lost and repeated packets, in a port's hw_counters: mlx5's, and then rxe's.
inline constexpr std::array fabric_error_counters{"packet_seq_err",    "out_of_sequence", "local_ack_timeout_err",
                                                  "roce_adp_retrans",  "rcvd_seq_err",    "out_of_seq_request",
                                                  "retry_exceeded_err"};

// Either name may be empty.
struct CounterSource {
  std::string netdev;
  std::string rdma_device;

  static void fields(auto& self, auto& field) {
    field("netdev", self.netdev);
    field("rdma_device", self.rdma_device);
  }
};

// What to read of that end.
CounterSource counter_source_of(const host::HostFacts& facts);

// Since boot, or as the difference of two readings.
struct HostUsage {
  Duration capacity{};  // The time of all CPUs together.
  Duration idle{};
  std::uint64_t disk_read = 0;
  std::optional<std::uint64_t> port_bytes;  // Through the interface, in and out. A card's RDMA is not among them.
  std::uint64_t fabric_errors = 0;
  std::uint64_t link_drops = 0;

  // From the idle time, which a tickless kernel measures. It only samples the rest, and misses short interrupts.
  Duration busy() const { return std::max(capacity - idle, Duration()); }
  double load() const { return capacity > 0ns ? to_seconds(busy()) / to_seconds(capacity) : 0; }

  // `share` of what happened between the two.
  HostUsage since(const HostUsage& before, double share = 1) const;
  // For readings around a load that filled only that share of the time between them. The rest was idle.
  void trim_idle_time(double share_at_work);
  HostUsage& operator+=(const HostUsage& other);

  static void fields(auto& self, auto& field) {
    field("cpu_capacity_ns", self.capacity);
    field("cpu_idle_ns", self.idle);
    field.derived("cpu_busy_ns", self.busy());
    field("disk_read_bytes", self.disk_read);
    field("port_bytes", self.port_bytes);
    field("fabric_errors", self.fabric_errors);
    field.added("link_drops", self.link_drops);
  }
};

HostUsage read_usage(const CounterSource& counter_source);

}  // namespace nfsordma::counters
