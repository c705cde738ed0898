#include "analysis/analysis.h"

#include <cmath>

#include "base/ranges.h"

namespace nfsordma::analysis {
namespace {

constexpr std::array all_metrics{Metric::bytes_per_second, Metric::ops_per_second, Metric::latency_p50,
                                 Metric::latency_p99};

bool counts(const Trial& trial) { return trial.outcome.is_proved() && trial.outcome.measured.ops_per_second() > 0; }

// From each round in which both sides were proved, and have that value.
std::vector<stats::Pair> pairs_of(const Record& record, const Cell& cell, const std::string& baseline,
                                  const std::function<std::optional<double>(const trial::TrialResult&)>& value) {
  std::vector<stats::Pair> pairs;
  const auto baseline_trials = trials_of(record, {cell.workload, cell.client, baseline});
  for (const Trial* ours : trials_of(record, cell)) {
    for (const Trial* theirs : baseline_trials) {
      if (ours->round != theirs->round || !counts(*ours) || !counts(*theirs)) {
        continue;
      }
      if (const auto side = value(ours->outcome), other = value(theirs->outcome); side && other) {
        pairs.push_back({*side, *other});
      }
    }
  }
  return pairs;
}

std::optional<record::Comparison> compare_cell(const Record& record, const Cell& cell, const std::string& baseline,
                                               Metric metric) {
  if (record.workload(cell.workload).job.rate && record::is_throughput(metric)) {
    return std::nullopt;  // Under a cap, every side moves the same.
  }
  const auto pairs =
      pairs_of(record, cell, baseline, [&](const auto& each) { return value_of(metric, each.measured); });
  const auto ratio = stats::paired_ratio(pairs);
  if (!ratio) {
    return std::nullopt;
  }
  return record::Comparison{.workload = cell.workload,
                            .client = cell.client,
                            .side = cell.side,
                            .baseline = baseline,
                            .metric = metric,
                            .pairs = static_cast<unsigned>(pairs.size()),
                            .ratio = ratio->estimate,
                            .ci95 = record::low_and_high(*ratio),
                            .verdict = stats::judge(*ratio, record::is_throughput(metric))};
}

void add_cost(Cost& cost, const std::optional<counters::HostUsage>& usage, const stats::Measurement& measured) {
  if (usage) {
    cost.usage += *usage;
    cost.bytes += measured.bytes;
    cost.operations += measured.operations;
  }
}

std::optional<Duration> divided(std::optional<Duration> time, double count) {
  if (!time || count <= 0) {
    return std::nullopt;
  }
  constexpr double longest_ns = 1e18;  // A Duration holds little more.
  return Duration(std::llround(std::min(static_cast<double>(time->count()) / count, longest_ns)));
}

void add_calls(Summary& summary, const std::vector<const Trial*>& trials) {
  trial::RpcStats sum;
  double operations = 0;
  for (const Trial* each : trials) {
    if (const auto& calls = each->outcome.calls; calls && counts(*each)) {
      operations += static_cast<double>(each->outcome.measured.operations);
      sum.count += calls->count;
      if (calls->queued && calls->round_trip) {  // Only the kernel times its calls.
        sum.queued = sum.queued.value_or(0s) + *calls->queued;
        sum.round_trip = sum.round_trip.value_or(0s) + *calls->round_trip;
      }
    }
  }
  const auto count = static_cast<double>(sum.count);
  summary.calls_per_operation = operations > 0 ? std::optional(count / operations) : std::nullopt;
  summary.queued = divided(sum.queued, count);
  summary.round_trip = divided(sum.round_trip, count);
}

}  // namespace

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

std::vector<Cell> cells_of(const Record& record) {
  std::vector<Cell> cells;
  for (const target::ClientKind client : record.clients) {
    for (const Workload& workload : record.workloads) {
      for (const Side& side : record.sides) {
        if (workload.runs_through(client) && record.runs(client, side.name)) {
          cells.push_back({workload.name, client, side.name});
        }
      }
    }
  }
  return cells;
}

std::vector<const Trial*> trials_of(const Record& record, const Cell& cell) {
  std::vector<const Trial*> found;
  for (const Trial& trial : record.trials) {
    if (trial.outcome.client == cell.client && trial.workload == cell.workload && trial.side == cell.side) {
      found.push_back(&trial);
    }
  }
  return found;
}

std::vector<const trial::TrialResult*> outcomes_of(const Record& record, const Cell& cell) {
  std::vector<const trial::TrialResult*> outcomes;
  for (const Trial* trial : trials_of(record, cell)) {
    if (counts(*trial)) {
      outcomes.push_back(&trial->outcome);
    }
  }
  return outcomes;
}

std::vector<double> results_of(const Record& record, const Cell& cell, Metric metric) {
  return transformed(outcomes_of(record, cell), [&](const auto* each) { return value_of(metric, each->measured); });
}

std::optional<Duration> Cost::per_gibibyte() const { return divided(usage.busy(), static_cast<double>(bytes) / 1_GiB); }
std::optional<Duration> Cost::per_operation() const { return divided(usage.busy(), static_cast<double>(operations)); }

Summary summarize(const Record& record, const Cell& cell) {
  Summary summary;
  stats::Histogram latencies;
  const auto trials = trials_of(record, cell);
  for (const Trial* trial : trials) {
    ++summary.trials;
    summary.voided += trial->outcome.is_void() ? 1U : 0U;
    if (counts(*trial)) {
      ++summary.proved;
      latencies.merge(trial->outcome.measured.histogram);
      add_cost(summary.client, trial->outcome.client_usage, trial->outcome.measured);
      add_cost(summary.server, trial->outcome.server_usage, trial->outcome.measured);
    }
  }
  const auto mean = [&](Metric metric) {
    return stats::geometric_mean(results_of(record, cell, metric)).value_or(stats::Ratio{}).estimate;
  };
  summary.bytes_per_second = mean(Metric::bytes_per_second);
  summary.ops_per_second = mean(Metric::ops_per_second);
  summary.histogram = latencies.save();
  summary.latency = latencies.percentiles();
  add_calls(summary, trials);
  return summary;
}

std::vector<record::Comparison> compare_sides(const Record& record) {
  std::vector<record::Comparison> comparisons;
  for (const Side& baseline : record.sides) {
    for (const Cell& cell : cells_of(record)) {
      if (!record.compares(cell.side, baseline)) {
        continue;
      }
      for (const Metric metric : all_metrics) {
        if (const auto comparison = compare_cell(record, cell, baseline.name, metric)) {
          comparisons.push_back(*comparison);
        }
      }
    }
  }
  return comparisons;
}

Record one_direction_of(const Record& record, std::optional<stats::Measurement> trial::TrialResult::* direction) {
  Record part{.sides = record.sides, .clients = record.clients, .workloads = record.workloads};
  for (const Trial& trial : record.trials) {
    if (const auto& measured = trial.outcome.*direction) {
      part.trials.push_back({trial.round,
                             trial.workload,
                             trial.side,
                             {.client = trial.outcome.client, .measured = *measured, .proof = trial.outcome.proof}});
    }
  }
  part.comparisons = compare_sides(part);
  return part;
}

const record::Comparison* find_comparison(const Record& record, const Cell& cell, const std::string& baseline) {
  const Metric metric = record.workload(cell.workload).metric;
  return first_of(record.comparisons, [&](const record::Comparison& each) {
    return each.metric == metric && each.client == cell.client && each.workload == cell.workload &&
           each.side == cell.side && each.baseline == baseline;
  });
}

std::optional<stats::Ratio> cpu_ratio(const Record& record, const Cell& cell, const std::string& baseline,
                                      std::optional<counters::HostUsage> trial::TrialResult::* host) {
  const auto per_operation = [&](const trial::TrialResult& each) -> std::optional<double> {
    if (!(each.*host)) {
      return std::nullopt;
    }
    return to_seconds((each.*host)->busy()) / static_cast<double>(each.measured.operations);
  };
  return stats::paired_ratio(pairs_of(record, cell, baseline, per_operation));
}

}  // namespace nfsordma::analysis
