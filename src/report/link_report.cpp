#include "report/link_report.h"

#include <fmt/core.h>

#include "base/enum.h"
#include "report/caveats.h"

namespace nfsordma::report {
namespace {

constexpr auto right = Table::Align::right;

std::vector<std::string> bandwidth_row(const link::Result& result) {
  const link::Test& test = result.test;
  const bool from_client = (test.initiator == link::End::client) != (test.op == link::Op::read);
  return {test.title(),
          from_client ? "client to server" : "server to client",
          format_bytes(test.size),
          test.op == link::Op::tcp ? "" : std::to_string(test.depth),
          format_byte_rate(result.measured.bytes_per_second()),
          format_bit_rate(result.measured.bytes_per_second()),
          format_count(result.measured.ops_per_second())};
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
  return fmt::format("{} ({}), {}", device.name, device.driver.empty() ? "driver unknown" : device.driver,
                     device.waiting == verbs::Waiting::poll ? "polling" : "sleeping on events");
}

}  // namespace

std::vector<Block> link_tables(const std::vector<link::Result>& results) {
  Table bandwidth{{{"Bandwidth"},
                   {"Data flows"},
                   {"Size", right},
                   {"Depth", right},
                   {"Bytes", right},
                   {"Bits", right},
                   {"Messages/s", right}}};
  Table latency{
      {{"Latency"}, {"Measures"}, {"Size", right}, {"p50", right}, {"p99", right}, {"p99.9", right}, {"Max", right}}};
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
  return tables;
}

Document describe_link(const std::string& host, const std::vector<link::Result>& results, bool emulated) {
  Document document{"Link to " + host, link_tables(results)};
  for (const link::Result& result : results) {
    if (result.client_device && result.server_device) {
      const link::DeviceUsed& client = *result.client_device;
      const link::DeviceUsed& server = *result.server_device;
      document.blocks.emplace_back(
          Paragraph{fmt::format("Client: {}. Server: {}.", describe_device(client), describe_device(server))});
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
