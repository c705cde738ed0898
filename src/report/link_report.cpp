#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "host/qos.h"
#include "report/describe.h"
#include "report/labels.h"
#include "report/run_parts.h"

namespace nfsordma::report {
namespace {

bool flows_to_server(link::Op op, link::End initiator) {
  return (initiator == link::End::client) != (op == link::Op::read);
}

std::vector<std::string> bandwidth_row(const link::Result& result) {
  const link::Test& test = result.test;
  const auto cost = [&](link::End end) { return or_blank(result.cpu_per_gibibyte(end), format_duration); };
  const char* direction = flows_to_server(test.op, test.initiator) ? "to server" : "to client";
  return {test.title(),
          test.both ? "both ways" : direction,
          format_bytes(test.size),
          test.op == link::Op::tcp ? "" : std::to_string(test.depth),
          format_byte_rate(result.measured.bytes_per_second()),
          format_bit_rate(result.measured.bytes_per_second()),
          format_count(result.measured.ops_per_second()),
          cost(link::End::client),
          cost(link::End::server)};
}

std::vector<std::string> latency_row(const link::Result& result) {
  const stats::Percentiles latency = result.measured.latency();
  return {result.test.title(),
          result.test.latency_kind() == link::LatencyKind::round_trip ? "whole round trip" : "half round trip",
          format_bytes(result.test.size),
          format_duration(latency.p50),
          format_duration(latency.p99),
          format_duration(latency.p99_9),
          format_duration(latency.max)};
}

std::string describe_device(const link::DeviceUsed& device) {
  std::string text = device.name + (device.port ? fmt::format(" port {}", *device.port) : "");
  text += fmt::format(" ({})", device.driver.empty() ? "driver unknown" : device.driver);
  text += device.gid_index ? fmt::format(", GID {}", *device.gid_index) : "";
  text += device.tos ? ", " + host::tos_text(*device.tos) : "";
  text += device.service_level ? fmt::format(", service level {}", *device.service_level) : "";
  return text + (device.waiting == verbs::Waiting::poll ? ", polling" : ", sleeping on events");
}

std::string subject_of(const link::Test& test) {
  return fmt::format("{} of {}", test.title(), format_bytes(test.size));
}

std::vector<std::string> remarks_on(const link::Result& result) {
  const link::Test& test = result.test;
  const std::string subject = subject_of(test);
  std::vector<std::string> remarks;
  if (result.cpu_per_gibibyte(link::End::client)) {
    remarks.emplace_back(
        "Client and Server are each whole host's CPU time for a GiB. A thread that polls fills a CPU; "
        "the target of a Write or Read always sleeps.");
  }
  if (test.both && result.measured.bytes > 0) {
    const double ours =
        static_cast<double>(result.client_initiated_bytes.value_or(0)) / static_cast<double>(result.measured.bytes);
    remarks.push_back(fmt::format("{} is the sum of both ways, and {:.0f}% went to the server.", subject,
                                  100 * (flows_to_server(test.op, link::End::client) ? ours : 1 - ours)));
  }
  if (result.lost > 0U) {
    remarks.push_back(fmt::format("{} lost {} of {}, which are not counted.", subject, *result.lost,
                                  count_of(*result.lost + result.measured.operations, "datagram")));
  }
  if (test.jobs > 1 || test.queues > 1) {
    const auto [transport, queue] =
        test.op == link::Op::tcp ? std::pair{"TCP", "connection"} : std::pair{"RDMA", "queue pair"};
    remarks.push_back(
        fmt::format("{} had {}, each with {}.", transport, count_of(test.jobs, "job"), count_of(test.queues, queue)));
  }
  if (test.verify) {
    remarks.emplace_back("Every payload was intact. Checking it slows a test, and each Write is read back.");
  }
  for (const auto& [end, node] : {std::pair{"client", result.client_node}, {"server", result.server_node}}) {
    if (node) {
      remarks.push_back(fmt::format("The {}'s threads and buffers were on NUMA node {}, beside its card.", end, *node));
    }
  }
  for (const auto& [end, device, cpus] : {std::tuple{"client", result.client_device, result.client_cpus},
                                          {"server", result.server_device, result.server_cpus}}) {
    if (device && device->waiting == verbs::Waiting::poll && cpus && *cpus < test.threads()) {
      remarks.push_back(fmt::format("The {}'s {} threads polled on {}, which can hold the link back.", end,
                                    test.threads(), count_of(*cpus, "CPU")));
    }
  }
  if (test.op == link::Op::write && test.mode == link::Mode::latency) {
    remarks.emplace_back("A Write is timed until its target is told of it; perftest watches memory, which is sooner.");
  }
  return remarks;
}

// What the ports of one end counted during the tests.
std::vector<Paragraph> counts_of_end(const std::vector<link::Result>& results, link::End end) {
  const bool is_client = end == link::End::client;
  counters::FabricCounts total;
  bool is_unknown = false;
  for (const link::Result& result : results) {
    const auto& counts = is_client ? result.client_counts : result.server_counts;
    const auto& device = is_client ? result.client_device : result.server_device;
    counters::add_counts(total, counts.value_or(counters::FabricCounts()));
    is_unknown = is_unknown || (device && !device->software && !counts);
  }
  if (!total.empty()) {
    return {{analysis::describe_fabric(name_of(end), total)}};
  }
  if (is_unknown) {
    return {
        {fmt::format("Whether the {}'s port lost packets is unknown: no counter of it could be read.", name_of(end))}};
  }
  return {};
}

}  // namespace

std::vector<Block> link_tables(const std::vector<link::Result>& results) {
  Table bandwidth{{{"Bandwidth"},
                   {"Flows"},
                   {"Size", numeric},
                   {"Depth", numeric},
                   {"Bytes", numeric},
                   {"Bits", numeric},
                   {"Messages/s", numeric},
                   {"Client", numeric},
                   {"Server", numeric}}};
  Table latency{{{"Latency"},
                 {"Measures"},
                 {"Size", numeric},
                 {"p50", numeric},
                 {"p99", numeric},
                 {"p99.9", numeric},
                 {"Max", numeric}}};
  for (const link::Result& result : results) {
    if (result.test.mode == link::Mode::bandwidth) {
      bandwidth.rows.push_back(bandwidth_row(result));
    } else {
      latency.rows.push_back(latency_row(result));
    }
  }
  std::vector<Block> tables;
  for (const Table& table : {bandwidth, latency}) {
    if (!table.rows.empty()) {
      tables.emplace_back(table);
    }
  }
  std::vector<std::string> remarks;
  std::uint64_t fabric_errors = 0;
  for (const link::Result& result : results) {
    fabric_errors += result.fabric_errors.value_or(0);
    for (const std::string& remark : remarks_on(result)) {
      add_once(remarks, remark);
    }
  }
  if (!remarks.empty()) {
    tables.emplace_back(Paragraph{join(remarks, " ")});
  }
  if (fabric_errors > 0) {
    tables.emplace_back(lossy_fabric_notice(fabric_errors));
  }
  for (const link::Result& result : results) {
    if (const auto stall = result.measured.stall()) {
      tables.emplace_back(stall_notice(subject_of(result.test), *stall, result.ack_timeouts));
    }
  }
  return tables;
}

Document describe_link(const std::string& host, const std::vector<link::Result>& results, bool emulated) {
  Document document{"Link to " + host, link_tables(results)};
  for (const link::End end : {link::End::client, link::End::server}) {
    for (const Paragraph& paragraph : counts_of_end(results, end)) {
      document.add(paragraph);
    }
  }
  for (const link::Result& result : results) {
    if (result.client_device && result.server_device) {
      const link::DeviceUsed& client = *result.client_device;
      const link::DeviceUsed& server = *result.server_device;
      document.add(Paragraph{fmt::format("Client: {}. Server: {}.", describe_device(client), describe_device(server))});
      if (client.software || server.software) {
        document.blocks.insert(document.blocks.begin(),
                               software_rdma_notice((client.software ? client : server).driver, emulated));
      }
      break;
    }
  }
  return document;
}

}  // namespace nfsordma::report
