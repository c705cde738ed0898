#include <fmt/format.h>

#include "base/enum.h"
#include "base/ranges.h"
#include "base/text.h"
#include "report/run_report.h"

namespace nfsordma::report {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

// A spreadsheet takes a field that starts with =, +, - or @ for a formula, quoted or not. A spreadsheet that is set to
// split at semicolons also starts a field after each semicolon.
std::string text_field(const std::string& text) {
  std::string safe;
  bool at_start = true;
  for (const char letter : printable(text)) {
    safe += at_start && std::string_view("=+-@").find(letter) != std::string_view::npos ? "'" : "";
    safe += letter == '"' ? "\"\"" : std::string(1, letter);
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
  }
  return mentions(safe, {",", "\"", ";"}) ? "\"" + safe + "\"" : safe;
}

std::string number_field(std::optional<double> number) { return number ? fmt::format("{:.10g}", *number) : ""; }
std::string time_field(std::optional<Duration> time) { return time ? std::to_string(time->count()) : ""; }
std::string truth_field(std::optional<bool> truth) { return truth ? fmt::format("{}", *truth) : ""; }

Fields result_fields(const analysis::Summary& summary) {
  const auto proved = [&](auto value) { return summary.proved > 0 ? std::optional(value) : std::nullopt; };
  return {{"trials", std::to_string(summary.trials)},
          {"proved", std::to_string(summary.proved)},
          {"void", std::to_string(summary.voided)},
          {"bytes_per_second", number_field(proved(summary.bytes_per_second))},
          {"ops_per_second", number_field(proved(summary.ops_per_second))},
          {"latency_p50_ns", time_field(proved(summary.latency.p50))},
          {"latency_p99_ns", time_field(proved(summary.latency.p99))},
          {"latency_p99_9_ns", time_field(proved(summary.latency.p99_9))},
          {"latency_max_ns", time_field(proved(summary.latency.max))},
          {"client_cpu_ns_per_gib", time_field(summary.client.per_gibibyte())},
          {"client_cpu_ns_per_op", time_field(summary.client.per_operation())},
          {"server_cpu_ns_per_gib", time_field(summary.server.per_gibibyte())},
          {"server_cpu_ns_per_op", time_field(summary.server.per_operation())},
          {"rpcs_per_op", number_field(summary.calls_per_operation)},
          {"rpc_queued_ns", time_field(summary.queued)},
          {"rpc_round_trip_ns", time_field(summary.round_trip)}};
}

Fields ratio_fields(const record::Comparison* comparison) {
  if (comparison == nullptr) {
    return {{"baseline", ""}, {"ratio", ""}, {"ci95_low", ""}, {"ci95_high", ""}, {"verdict", ""}};
  }
  const auto& range = comparison->ci95;
  return {{"baseline", text_field(comparison->baseline)},
          {"ratio", number_field(comparison->ratio)},
          {"ci95_low", or_blank(range, [](const auto& ends) { return number_field(ends.front()); })},
          {"ci95_high", or_blank(range, [](const auto& ends) { return number_field(ends.back()); })},
          {"verdict", name_of(comparison->verdict)}};
}

// Empty but for a fio job that both reads and writes.
Fields direction_fields(const std::string& prefix, const record::Record& part, const analysis::Cell& cell) {
  Fields fields;
  for (const auto& [name, value] : result_fields(analysis::summarize(part, cell))) {
    if (name.ends_with("_per_second") || name.starts_with("latency_")) {
      fields.emplace_back(prefix + name, value);
    }
  }
  return fields;
}

Fields row_of(const record::Record& record, const analysis::Cell& cell, const record::Workload& workload,
              const record::Comparison* comparison, const Since& since) {
  Fields fields{{"workload", text_field(cell.workload)},
                {"client", name_of(cell.client)},
                {"side", text_field(cell.side)},
                {"metric", name_of(workload.metric)}};
  append(fields, ratio_fields(comparison));
  append(fields, result_fields(analysis::summarize(record, cell)));
  append(fields, {{"block_size_bytes", std::to_string(workload.job.block_size)},
                  {"depth", std::to_string(workload.job.depth)},
                  {"jobs", std::to_string(workload.job.jobs)},
                  {"cached", truth_field(workload.is_cached)},
                  {"software_rdma", truth_field(record.software_driver().has_value())},
                  {"complete", truth_field(record.complete)},
                  {"export", text_field(record.export_name.text())},
                  {"client_host", text_field(record.client.name)},
                  {"started", text_field(record.started)}});
  if (since) {
    const auto* shift = first_of(since->shifts, [&](const auto& each) { return each.cell == cell; });
    fields.emplace_back("ratio_since_baseline", shift == nullptr ? "" : number_field(shift->ratio.estimate));
    fields.emplace_back("verdict_since_baseline", shift == nullptr ? "" : name_of(shift->verdict));
  }
  return fields;
}

}  // namespace

std::string render_csv(const record::Record& record, const Since& since) {
  std::string csv;
  const record::Record reads = analysis::one_direction_of(record, &trial::TrialResult::reads);
  const record::Record writes = analysis::one_direction_of(record, &trial::TrialResult::writes);
  const auto add_line = [&](Fields fields, const analysis::Cell& cell, bool titles) {
    if (!reads.trials.empty()) {
      append(fields, direction_fields("read_", reads, cell));
      append(fields, direction_fields("write_", writes, cell));
    }
    const auto text_of = [&](const auto& field) { return titles ? field.first : field.second; };
    csv += join(transformed(fields, text_of), ",") + "\n";
  };
  add_line(row_of(record, {}, {}, nullptr, since), {}, true);
  for (const analysis::Cell& cell : analysis::cells_of(record)) {
    for (const record::Side& baseline : record.sides) {
      if (const auto* comparison = analysis::find_comparison(record, cell, baseline.name);
          comparison != nullptr || &baseline == record.sides.data()) {
        add_line(row_of(record, cell, record.workload(cell.workload), comparison, since), cell, false);
      }
    }
  }
  return csv;
}

}  // namespace nfsordma::report
