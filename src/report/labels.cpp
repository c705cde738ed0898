#include "report/labels.h"

#include <cmath>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/text.h"

namespace nfsordma::report {
namespace {

std::string ratio_digits(double ratio) {
  return ratio >= 1000 ? ">999" : fmt::format("{:.{}f}", ratio, ratio >= 100 ? 0 : ratio >= 10 ? 1 : 2);
}

}  // namespace

std::string label_of(const record::Record& record, const std::string& side) {
  if (record.side(side).is_tuned) {
    return fmt::format("tcp x{}", record.side(side).connections);
  }
  const std::string_view prefix = "proto=";
  const std::size_t at = ("," + side).find(",proto=");
  return at == std::string::npos ? side : std::string(side).erase(at, prefix.size());
}

std::string label_of(const record::Workload& workload) {
  const workload::Job& job = workload.job;
  const std::string hosts = workload.hosts == 0 ? "" : fmt::format(" @{}", workload.hosts);
  if (workload.kind != record::WorkloadKind::io) {
    return workload.is_metadata() ? workload.name + " files" : workload.name_for_any_hosts() + hosts;
  }
  return fmt::format("{} {}{}", format_bytes(job.block_size), name_of(job.pattern),
                     job.buffered ? ", buffered" : hosts);
}

std::size_t series_of(const record::Record& record, const std::string& side) {
  return static_cast<std::size_t>(&record.side(side) - record.sides.data());
}

std::string label_of(analysis::Rung rung, const record::Record& record) {
  const bool is_memory = record.storage && record.storage->is_memory();
  const std::array labels{"Port rate",      "PCIe",       "Raw link",
                          "User-space NFS", "Kernel NFS", is_memory ? "Server's tmpfs" : "Server's disk"};
  return labels.at(static_cast<std::size_t>(rung));
}

std::string full_label_of(const record::Workload& workload) {
  return label_of(workload) + (workload.kind == record::WorkloadKind::io && !workload.job.buffered
                                   ? fmt::format(", depth {}", workload.job.depth)
                                   : "");
}

std::string ratio_text(double ratio) { return ratio_digits(ratio) + "x"; }

std::string interval_text(const std::optional<stats::Interval>& range) {
  return range ? ratio_digits(range->low) + "-" + ratio_digits(range->high) : "";
}

std::string interval_text(const std::optional<std::vector<double>>& low_and_high) {
  return low_and_high ? interval_text(stats::Interval{low_and_high->front(), low_and_high->back()}) : "";
}

std::optional<stats::Interval> interval_of(const record::Comparison& comparison) {
  return comparison.ci95 ? std::optional(stats::Interval{comparison.ci95->front(), comparison.ci95->back()})
                         : std::nullopt;
}

std::string result_text(record::Metric metric, double value) {
  if (!is_throughput(metric)) {
    return format_duration(Duration(std::llround(value * 1e9)));
  }
  return metric == record::Metric::bytes_per_second ? format_byte_rate(value) : format_count(value) + " IOPS";
}

std::vector<analysis::Cell> cells_through(const record::Record& record, target::ClientKind client) {
  std::vector<analysis::Cell> cells = analysis::cells_of(record);
  std::erase_if(cells, [&](const analysis::Cell& cell) { return cell.client != client; });
  return cells;
}

}  // namespace nfsordma::report
