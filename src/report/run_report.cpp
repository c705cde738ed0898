#include "report/run_report.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/text.h"
#include "compare/analysis.h"
#include "report/caveats.h"
#include "report/link_report.h"

namespace nfsordma::report {
namespace {

using compare::Record;

Paragraph notice(std::string text) { return {std::move(text), Paragraph::Tone::notice}; }

// "proto=rdma,nconnect=4" reads as "rdma,nconnect=4".
std::string label_of(std::string side) {
  const std::string_view prefix = "proto=";
  if (const std::size_t at = ("," + side).find(",proto="); at != std::string::npos) {
    side.erase(at, prefix.size());
  }
  return side;
}

const compare::Comparison* find_comparison(const Record& record, const compare::Cell& cell, compare::Metric metric) {
  const auto found =
      std::find_if(record.comparisons.begin(), record.comparisons.end(), [&](const compare::Comparison& each) {
        return each.workload == cell.workload && each.client == cell.client && each.side == cell.side &&
               each.metric == metric;
      });
  return found == record.comparisons.end() ? nullptr : &*found;
}

std::vector<compare::Side> sides_run(const Record& record, trial::Client client) {
  std::vector<compare::Side> sides = record.sides;
  std::erase_if(sides, [&](const compare::Side& side) { return !record.runs(client, side.name); });
  return sides;
}

void add_caveats(Document& document, const Record& record) {
  const bool uses_rdma = std::any_of(record.sides.begin(), record.sides.end(),
                                     [](const auto& side) { return side.transport == Transport::rdma; });
  const host::HostFacts server = record.server.value_or(host::HostFacts{});
  const bool emulated = record.client.emulated || server.emulated;
  const auto rdma = record.client.rdma && record.client.rdma->software ? record.client.rdma : server.rdma;
  if (uses_rdma && rdma && rdma->software) {
    document.blocks.emplace_back(software_rdma_notice(rdma->driver, emulated));
  } else if (emulated) {
    document.blocks.emplace_back(notice("Under emulation: these figures say nothing about real hardware."));
  }
  if (!record.complete) {
    document.blocks.emplace_back(notice(fmt::format("Partial: this run ended after {} of its {} trials.",
                                                    record.trials.size(), record.planned_trials())));
  }
}

std::string verdict_on(const Record& record, trial::Client client, const compare::Side& side) {
  std::map<std::string, unsigned> tally;
  for (const compare::Workload& workload : record.workloads) {
    const auto* comparison = find_comparison(record, {workload.name, client, side.name}, workload.metric);
    ++tally[comparison == nullptr ? "without a result" : name_of(comparison->verdict)];
  }
  std::vector<std::string> parts;
  for (const char* outcome : {"better", "worse", "unclear", "without a result"}) {
    if (tally[outcome] > 0) {
      parts.push_back(fmt::format("{} on {}", outcome, tally[outcome]));
    }
  }
  return fmt::format("Of {} with the {} client, {} against {} is {}.", count_of(record.workloads.size(), "workload"),
                     name_of(client), label_of(side.name), label_of(record.sides.front().name), join(parts, ", "));
}

std::vector<std::string> ratio_cells(const compare::Comparison* comparison) {
  if (comparison == nullptr) {
    return {};
  }
  const auto& interval = comparison->ci95;
  return {fmt::format("{:.2f}x", comparison->ratio),
          interval ? fmt::format("{:.2f}-{:.2f}", interval->front(), interval->back()) : "",
          name_of(comparison->verdict)};
}

std::vector<std::string> workload_cells(const compare::Workload& workload) {
  const workload::Job& job = workload.job;
  return {fmt::format("{} {}", format_bytes(job.block_size), name_of(job.pattern)),
          job.jobs == 1 ? std::to_string(job.depth) : fmt::format("{}x{}", job.jobs, job.depth)};
}

std::vector<std::string> figure_cells(const compare::Summary& summary) {
  if (summary.proved == 0) {
    return {summary.trials == 0 ? "not run" : summary.voided > 0 ? "void" : "not proved", "", "", ""};
  }
  return {format_byte_rate(summary.bytes_per_second), format_count(summary.ops_per_second),
          format_duration(summary.latency.p50), format_duration(summary.latency.p99)};
}

Table file_table(const Record& record, trial::Client client) {
  constexpr auto right = Table::Align::right;
  Table table{{{"Workload"},
               {"Depth", right},
               {"Side"},
               {"Throughput", right},
               {"IOPS", right},
               {"p50", right},
               {"p99", right},
               {"Ratio", right},
               {"95%", right},
               {"Verdict"}}};
  for (const compare::Workload& workload : record.workloads) {
    auto lead = workload_cells(workload);
    for (const compare::Side& side : sides_run(record, client)) {
      const compare::Cell cell{workload.name, client, side.name};
      auto& row = table.rows.emplace_back(std::exchange(lead, std::vector<std::string>(lead.size())));
      row.push_back(label_of(side.name));
      for (const auto& cells : {figure_cells(compare::summarize(record, cell)),
                                ratio_cells(find_comparison(record, cell, workload.metric))}) {
        row.insert(row.end(), cells.begin(), cells.end());
      }
    }
  }
  return table;
}

void add_verdicts(Document& document, const Record& record) {
  for (const trial::Client client : record.clients) {
    for (const compare::Side& side : std::span(record.sides).subspan(1)) {
      if (record.runs(client, side.name) && record.runs(client, record.sides.front().name)) {
        document.blocks.emplace_back(Paragraph{verdict_on(record, client, side)});
      }
    }
  }
}

// A table for each client: between clients, far more than the transport differs.
void add_files(Document& document, const Record& record, trial::Client client) {
  document.blocks.emplace_back(Heading{fmt::format("Files, through the {} client{}", name_of(client),
                                                   trial::is_user_space(client) ? " (user space)" : "")});
  if (!sides_run(record, client).empty()) {
    document.blocks.emplace_back(file_table(record, client));
  }
  for (const compare::NotRun& missing : record.not_run) {
    if (missing.client == client) {
      document.blocks.emplace_back(
          Paragraph{fmt::format("Not run on {}: {}.", label_of(missing.side), missing.reason)});
    }
  }
}

std::string method(const Record& record) {
  const workload::Job job = record.workloads.empty() ? workload::Job{} : record.workloads.front().job;
  return fmt::format(
      "Ratio is throughput over that of {} with the same client, paired by round, with its 95% interval. {} of {} "
      "trials, with direct I/O "
      "on files of {}. "
      "Reads can come from the server's memory; writes are timed until it calls them stable.",
      label_of(record.sides.front().name), count_of(record.rounds, "round"), format_duration(job.time),
      format_bytes(job.file_size));
}

std::vector<std::string> proof_row(const Record& record, trial::Client client, const compare::Side& side) {
  unsigned trials = 0;
  unsigned proved = 0;
  std::uint64_t bytes = 0;
  const trial::Outcome* last = nullptr;
  for (const compare::Trial& trial : record.trials) {
    if (trial.side == side.name && trial.outcome.client == client) {
      ++trials;
      proved += trial.outcome.is_proved() ? 1U : 0U;
      bytes += trial.outcome.is_proved() ? trial.outcome.measured.bytes : 0;
      last = trial.outcome.proof.transport ? &trial.outcome : last;
    }
  }
  std::vector<std::string> row{name_of(client), label_of(side.name), fmt::format("{} of {}", proved, trials),
                               format_bytes(bytes)};
  if (last != nullptr) {
    const host::MountOptions options(last->mount_options.value_or(""));
    const auto size = [&](const char* name) {
      return format_bytes(parse_number(options.value(name).value_or("")).value_or(0));
    };
    row.insert(row.end(), {*last->proof.transport, std::to_string(last->proof.connections.value_or(0)),
                           options.version().value_or(""), size("rsize"), size("wsize")});
  }
  return row;
}

void add_proof(Document& document, const Record& record) {
  constexpr auto right = Table::Align::right;
  Table table{{{"Client"},
               {"Side"},
               {"Proved", right},
               {"Bytes", right},
               {"Ran over"},
               {"Connections", right},
               {"NFS"},
               {"rsize", right},
               {"wsize", right}}};
  for (const trial::Client client : record.clients) {
    for (const compare::Side& side : sides_run(record, client)) {
      table.rows.push_back(proof_row(record, client, side));
    }
  }
  document.blocks.insert(document.blocks.end(), {Heading{"Proof"}, table});

  std::map<std::array<std::string, 3>, std::size_t> left_out;
  for (const compare::Trial& trial : record.trials) {
    if (!trial.outcome.is_proved()) {
      ++left_out[{trial.outcome.is_void() ? "void trial" : "unproved trial", label_of(trial.side),
                  join(trial.outcome.proof.reasons, "; ")}];
    }
  }
  for (const auto& [cause, count] : left_out) {
    const auto& [kind, side, reasons] = cause;
    document.blocks.emplace_back(notice(fmt::format("Left out, {} on {}: {}.", count_of(count, kind), side, reasons)));
  }
}

void add_link(Document& document, const compare::LinkBaseline& link) {
  document.blocks.emplace_back(Heading{"Link, without NFS"});
  const auto tables = link_tables(link.results);
  document.blocks.insert(document.blocks.end(), tables.begin(), tables.end());
  if (link.not_measured) {
    document.blocks.emplace_back(
        Paragraph{fmt::format("{} not measured: {}.", tables.empty() ? "It was" : "The rest was", *link.not_measured)});
  }
}

Paragraph describe_host(const std::string& role, const host::HostFacts& facts) {
  const auto rdma = !facts.rdma ? "no RDMA device found"
                                : fmt::format("{} ({}{})", facts.rdma->device, facts.rdma->driver,
                                              facts.rdma->rate ? ", " + *facts.rdma->rate : "");
  return {fmt::format("{}: {}, Linux {}, {} x {}, {} of memory. {} on {}, MTU {}, {}.", role, facts.name, facts.kernel,
                      facts.cpu_count, facts.cpu.value_or("unknown CPU"), format_bytes(facts.memory), facts.address,
                      facts.netdev.value_or("an unknown interface"), facts.mtu ? std::to_string(*facts.mtu) : "unknown",
                      rdma)};
}

}  // namespace

Document describe_run(const Record& record) {
  Document document{"NFS transports compared on " + record.target.text()};
  add_caveats(document, record);
  add_verdicts(document, record);
  for (const trial::Client client : record.clients) {
    add_files(document, record, client);
  }
  document.blocks.emplace_back(Paragraph{method(record)});
  add_proof(document, record);
  for (const std::string& warning : record.warnings) {
    document.blocks.emplace_back(notice(warning));
  }
  add_link(document, record.link);

  document.blocks.insert(document.blocks.end(), {Heading{"Hosts"}, describe_host("Client", record.client)});
  document.blocks.emplace_back(record.server ? describe_host("Server", *record.server)
                                             : Paragraph{"Server: unknown without --ssh."});
  document.blocks.emplace_back(Paragraph{fmt::format("Run by nfsordma {} at {}:", record.version, record.started)});
  document.blocks.emplace_back(Code{shell_command(record.command)});
  return document;
}

}  // namespace nfsordma::report
