#pragma once

#include "record/record.h"

// From trials to results. Only proved trials ever count.
namespace nfsordma::analysis {

using record::Metric, record::Record, record::Side, record::Trial, record::Workload;

// One workload through one client on one side, over all rounds.
struct Cell {
  std::string workload;
  target::ClientKind client;
  std::string side;

  bool operator==(const Cell&) const = default;

  static void fields(auto& self, auto& field) {
    field("workload", self.workload);
    field("client", self.client);
    field("side", self.side);
  }
};

// Those that the run meant to measure: by client, then workload, then side.
std::vector<Cell> cells_of(const Record& record);
inline std::size_t planned_trials(const Record& record) { return record.rounds * cells_of(record).size(); }

std::vector<const Trial*> trials_of(const Record& record, const Cell& cell);

// Of those that count: proved, and with any work done.
std::vector<const trial::TrialResult*> outcomes_of(const Record& record, const Cell& cell);

// A latency is in seconds.
double value_of(Metric metric, const stats::Measurement& measured);

// One for each proved trial.
std::vector<double> results_of(const Record& record, const Cell& cell, Metric metric);

// What one host spent on the trials for which that is known.
struct Cost {
  counters::HostUsage usage;
  std::uint64_t bytes = 0;
  std::uint64_t operations = 0;

  std::optional<Duration> per_gibibyte() const;
  std::optional<Duration> per_operation() const;
};

struct Summary {
  unsigned trials = 0;
  unsigned proved = 0;
  unsigned voided = 0;
  double bytes_per_second = 0;  // Geometric means, like the ratios, so that the two agree.
  double ops_per_second = 0;
  stats::SavedHistogram histogram;  // Merged.
  stats::Percentiles latency;
  Cost client;
  Cost server;
  std::optional<double> calls_per_operation;
  std::optional<Duration> queued;  // Of one call.
  std::optional<Duration> round_trip;
};

Summary summarize(const Record& record, const Cell& cell);

// Each side against the baseline, on every metric, from the rounds in which both were proved. Then each RDMA side
// against tuned TCP. A client is compared only with itself.
std::vector<record::Comparison> compare_sides(const Record& record);

// The run as if its mixed fio jobs had only read, or only written. It has no other trials.
Record one_direction_of(const Record& record, std::optional<stats::Measurement> trial::TrialResult::* direction);

// On the workload's own metric. Null if there is none.
const record::Comparison* find_comparison(const Record& record, const Cell& cell, const std::string& baseline);

// One host's CPU time for each operation, side over baseline. Nothing if it was not measured.
std::optional<stats::Ratio> cpu_ratio(const Record& record, const Cell& cell, const std::string& baseline,
                                      std::optional<counters::HostUsage> trial::TrialResult::* host);

}  // namespace nfsordma::analysis
