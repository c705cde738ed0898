#include "compare/analysis.h"

#include <cmath>

namespace nfsordma::compare {
namespace {

constexpr std::array all_metrics{Metric::bytes_per_second, Metric::ops_per_second, Metric::latency_p50,
                                 Metric::latency_p99};

bool counts(const Trial& trial) { return trial.outcome.is_proved() && trial.outcome.measured.bytes_per_second() > 0; }

double value_of(Metric metric, const stats::Measurement& measured) {
  switch (metric) {
    case Metric::bytes_per_second:
      return measured.bytes_per_second();
    case Metric::ops_per_second:
      return measured.ops_per_second();
    case Metric::latency_p50:
      return to_seconds(measured.latency().p50);
    case Metric::latency_p99:
      return to_seconds(measured.latency().p99);
  }
  return 0;
}

std::optional<Comparison> compare_cell(const Record& record, const Cell& cell, Metric metric) {
  const std::string& baseline = record.sides.front().name;
  std::vector<stats::Pair> pairs;
  const auto baseline_trials = trials_of(record, {cell.workload, cell.client, baseline});
  for (const Trial* ours : trials_of(record, cell)) {
    for (const Trial* theirs : baseline_trials) {
      if (ours->round == theirs->round && counts(*ours) && counts(*theirs)) {
        pairs.push_back({value_of(metric, ours->outcome.measured), value_of(metric, theirs->outcome.measured)});
      }
    }
  }
  const auto ratio = stats::paired_ratio(pairs);
  if (!ratio || !std::isfinite(ratio->estimate)) {
    return std::nullopt;
  }
  return Comparison{
      .workload = cell.workload,
      .client = cell.client,
      .side = cell.side,
      .baseline = baseline,
      .metric = metric,
      .pairs = static_cast<unsigned>(pairs.size()),
      .ratio = ratio->estimate,
      .ci95 = ratio->ci95 ? std::optional(std::vector{ratio->ci95->low, ratio->ci95->high}) : std::nullopt,
      .verdict = stats::judge(*ratio, metric == Metric::bytes_per_second || metric == Metric::ops_per_second)};
}

}  // namespace

std::vector<const Trial*> trials_of(const Record& record, const Cell& cell) {
  std::vector<const Trial*> found;
  for (const Trial& trial : record.trials) {
    if (trial.workload == cell.workload && trial.outcome.client == cell.client && trial.side == cell.side) {
      found.push_back(&trial);
    }
  }
  return found;
}

Summary summarize(const Record& record, const Cell& cell) {
  Summary summary;
  stats::Histogram latencies;
  double log_bytes = 0;
  double log_operations = 0;
  for (const Trial* trial : trials_of(record, cell)) {
    ++summary.trials;
    summary.voided += trial->outcome.is_void() ? 1U : 0U;
    if (counts(*trial)) {
      ++summary.proved;
      log_bytes += std::log(trial->outcome.measured.bytes_per_second());
      log_operations += std::log(trial->outcome.measured.ops_per_second());
      latencies.merge(trial->outcome.measured.histogram);
    }
  }
  if (summary.proved > 0) {
    summary.bytes_per_second = std::exp(log_bytes / summary.proved);
    summary.ops_per_second = std::exp(log_operations / summary.proved);
    summary.latency = latencies.percentiles();
  }
  return summary;
}

std::vector<Comparison> compare_sides(const Record& record) {
  std::vector<Comparison> comparisons;
  for (const trial::Client client : record.clients) {
    for (const Workload& workload : record.workloads) {
      for (const Side& side : std::span(record.sides).subspan(1)) {
        for (const Metric metric : all_metrics) {
          if (auto comparison = compare_cell(record, {workload.name, client, side.name}, metric)) {
            comparisons.push_back(std::move(*comparison));
          }
        }
      }
    }
  }
  return comparisons;
}

}  // namespace nfsordma::compare
