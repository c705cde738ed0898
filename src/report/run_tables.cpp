#include <fmt/format.h>

#include "base/enum.h"
#include "base/ranges.h"
#include "host/mount_options.h"
#include "report/labels.h"
#include "report/run_parts.h"

namespace nfsordma::report {
namespace {

using analysis::Cell;
using record::Record;
using Row = std::vector<std::string>;

// The workload and its depth, on the first of its rows, and then the side.
Row lead_of(const Record& record, const Cell& cell, std::string& previous) {
  const record::Workload& workload = record.workload(cell.workload);
  const workload::Job& job = workload.job;
  if (std::exchange(previous, cell.workload) == cell.workload) {
    return {"", "", label_of(record, cell.side)};
  }
  return {label_of(workload) + (workload.is_cached == true ? " *" : ""),
          job.jobs == 1 ? std::to_string(job.depth) : fmt::format("{}x{}", job.jobs, job.depth),
          label_of(record, cell.side)};
}

Row ratio_cells(const record::Comparison* comparison) {
  if (comparison == nullptr) {
    return {};
  }
  return {ratio_text(comparison->ratio), interval_text(comparison->ci95),
          is_level(*comparison) ? "same" : name_of(comparison->verdict)};
}

Row result_cells(const analysis::Summary& summary) {
  if (summary.trials == 0) {
    return {"not run", "", "", ""};
  }
  if (summary.proved == 0) {
    return {summary.voided > 0 ? "void" : "not proved", "", "", ""};
  }
  return {summary.bytes_per_second > 0 ? format_byte_rate(summary.bytes_per_second) : "",
          format_count(summary.ops_per_second), format_duration(summary.latency.p50),
          format_duration(summary.latency.p99)};
}

std::string time_cell(std::optional<Duration> time) { return or_blank(time, format_duration); }

Row proof_row(const Record& record, target::ClientKind client, const record::Side& side) {
  unsigned trials = 0;
  unsigned proved = 0;
  std::uint64_t bytes = 0;
  const trial::TrialResult* last = nullptr;
  for (const record::Trial& trial : record.trials) {
    if (trial.side == side.name && trial.outcome.client == client) {
      ++trials;
      proved += trial.outcome.is_proved() ? 1U : 0U;
      bytes += trial.outcome.is_proved() ? trial.outcome.measured.bytes : 0;
      last = trial.outcome.proof.transport ? &trial.outcome : last;
    }
  }
  Row row{name_of(client), label_of(record, side.name), fmt::format("{} of {}", proved, trials), format_bytes(bytes)};
  if (last != nullptr) {
    const host::MountOptions options(last->mount_options.value_or(""));
    const auto size = [&](const char* name) {
      return format_bytes(parse_number(options.value(name).value_or("")).value_or(0));
    };
    append(row, {*last->proof.transport, std::to_string(last->proof.connections.value_or(0)),
                 options.version().value_or(""), size("rsize"), size("wsize"), options.value("sec").value_or("")});
  }
  return row;
}

Row host_column(const host::HostFacts& facts) {
  const host::RdmaFacts rdma = facts.rdma.value_or(host::RdmaFacts{});
  return {facts.name,
          facts.kernel,
          fmt::format("{} x {}", facts.cpu_count, facts.cpu.value_or("unknown")),
          format_bytes(facts.memory),
          fmt::format("{} on {}", facts.address, facts.netdev.value_or("an unknown interface")),
          or_blank(facts.mtu),
          facts.rdma ? fmt::format("{} ({}, {})", rdma.device, rdma.driver, rdma.link_layer) : "none found",
          rdma.firmware.value_or(""),
          or_blank(facts.port_rate, format_bit_rate),
          or_blank(facts.pcie_rate, format_bit_rate)};
}

}  // namespace

Table results_table(const Record& record, target::ClientKind client) {
  Table table{{{"Workload"},
               {"Depth", numeric},
               {"Side"},
               {"Throughput", numeric},
               {"IOPS", numeric},
               {"p50", numeric},
               {"p99", numeric},
               {"Ratio", numeric},
               {"95%", numeric},
               {"Verdict"}}};
  const auto add_row = [&](Row lead, const Record& of, const Cell& cell) {
    append(lead, result_cells(analysis::summarize(of, cell)));
    append(lead, ratio_cells(analysis::find_comparison(of, cell, record.sides.front().name)));
    table.rows.push_back(lead);
  };
  const std::array directions{std::pair{"its reads", analysis::one_direction_of(record, &trial::TrialResult::reads)},
                              std::pair{"its writes", analysis::one_direction_of(record, &trial::TrialResult::writes)}};
  std::string previous;
  for (const record::Workload& workload : record.workloads) {
    std::vector<Cell> cells = cells_through(record, client);
    std::erase_if(cells, [&](const Cell& cell) { return cell.workload != workload.name; });
    for (const Cell& cell : cells) {
      add_row(lead_of(record, cell, previous), record, cell);
    }
    for (const auto& [name, part] : directions) {
      std::string label = name;
      for (const Cell& cell : cells) {
        if (!analysis::trials_of(part, cell).empty()) {
          add_row({std::exchange(label, ""), "", label_of(record, cell.side)}, part, cell);
        }
      }
    }
  }
  return table;
}

Table ratios_table(const Record& record, target::ClientKind client, const record::Side& baseline) {
  Table table{{{"Workload"},
               {"Depth", numeric},
               {"Side"},
               {"Over " + label_of(record, baseline.name), numeric},
               {"95%", numeric},
               {"Verdict"}}};
  std::string previous;
  for (const Cell& cell : cells_through(record, client)) {
    if (const auto* comparison = analysis::find_comparison(record, cell, baseline.name)) {
      append(table.rows.emplace_back(lead_of(record, cell, previous)), ratio_cells(comparison));
    }
  }
  return table;
}

Table cost_table(const Record& record, target::ClientKind client) {
  Table table{{{"Workload"},
               {"Depth", numeric},
               {"Side"},
               {"Client/GiB", numeric},
               {"/op", numeric},
               {"Server/GiB", numeric},
               {"/op", numeric},
               {"RPC/op", numeric},
               {"Queued", numeric},
               {"RTT", numeric}}};
  std::string previous;
  for (const Cell& cell : cells_through(record, client)) {
    if (const analysis::Summary cost = analysis::summarize(record, cell); cost.calls_per_operation) {
      append(table.rows.emplace_back(lead_of(record, cell, previous)),
             {time_cell(cost.client.per_gibibyte()), time_cell(cost.client.per_operation()),
              time_cell(cost.server.per_gibibyte()), time_cell(cost.server.per_operation()),
              fmt::format("{:.2f}", *cost.calls_per_operation), time_cell(cost.queued), time_cell(cost.round_trip)});
    }
  }
  return table;
}

Table proof_table(const Record& record) {
  Table table{{{"Client"},
               {"Side"},
               {"Proved", numeric},
               {"Bytes", numeric},
               {"Ran over"},
               {"Connections", numeric},
               {"NFS"},
               {"rsize", numeric},
               {"wsize", numeric},
               {"sec"}}};
  for (const target::ClientKind client : record.clients) {
    for (const record::Side& side : record.sides) {
      if (any_of(cells_through(record, client), [&](const Cell& cell) { return cell.side == side.name; })) {
        table.rows.push_back(proof_row(record, client, side));
      }
    }
  }
  return table;
}

Table hosts_table(const Record& record) {
  const Row client = host_column(record.client);
  const Row server = record.server ? host_column(*record.server) : Row(client.size());
  Table table{{{"Fact"}, {record.hosts.empty() ? "Client" : "First client"}, {"Server"}}};
  for (const char* fact :
       {"Name", "Linux", "CPUs", "Memory", "Address", "MTU", "RDMA device", "Firmware", "Port rate", "PCIe"}) {
    const std::size_t index = table.rows.size();
    table.rows.push_back({fact, client.at(index), server.at(index)});
  }
  if (const auto& storage = record.storage) {
    const std::string mode = storage->is_async ? ", " + storage->write_mode() : "";
    table.rows.push_back({"Export", "", storage->file_system + mode});
    table.rows.push_back({"nfsd threads", "", or_blank(storage->threads)});
  }
  std::erase_if(table.rows, [](const Row& row) { return row[1].empty() && row[2].empty(); });
  if (!record.server) {
    table.columns.pop_back();
    std::for_each(table.rows.begin(), table.rows.end(), std::mem_fn(&Row::pop_back));
  }
  return table;
}

Table shifts_table(const Record& record, const analysis::SinceBaseline& since) {
  Table table{{{"Workload"},
               {"Depth", numeric},
               {"Side"},
               {"Client"},
               {"Before", numeric},
               {"Now", numeric},
               {"Ratio", numeric},
               {"Interval", numeric},
               {"Verdict"}}};
  std::string previous;
  for (const analysis::Shift& shift : since.shifts) {
    append(
        table.rows.emplace_back(lead_of(record, shift.cell, previous)),
        {name_of(shift.cell.client), result_text(shift.metric, shift.before), result_text(shift.metric, shift.after),
         ratio_text(shift.ratio.estimate), interval_text(record::low_and_high(shift.ratio)), name_of(shift.verdict)});
  }
  return table;
}

}  // namespace nfsordma::report
