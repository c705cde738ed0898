#pragma once

#include "analysis/analysis.h"

// One run against an earlier one.
namespace nfsordma::analysis {

struct Difference {
  std::string what;
  std::string before;
  std::string after;

  static void fields(auto& self, auto& field) {
    field("what", self.what);
    field("before", self.before);
    field("after", self.after);
  }
};

// One cell that both runs measured, on its workload's metric.
struct Shift {
  Cell cell;
  Metric metric = Metric::bytes_per_second;
  double before = 0;  // A latency is in seconds.
  double after = 0;
  stats::Ratio ratio{};
  stats::Verdict verdict = stats::Verdict::unclear;  // `worse` is a regression.

  static void fields(auto& self, auto& field) {
    field.inlined(self.cell);
    field("metric", self.metric);
    field("ratio", self.ratio.estimate);
    field.derived("interval", record::low_and_high(self.ratio));
    field("verdict", self.verdict);
  }
};

struct SinceBaseline {
  std::string started;  // The earlier run.
  double tolerance = 0;
  std::vector<Difference> differences;
  std::vector<Shift> shifts;
  std::vector<Cell> lost;  // The earlier run has the two trials that a verdict needs, and this one tried and has not.

  std::size_t regressions() const;
  // Worse by more than the tolerance, but within the noise.
  std::size_t suspects() const;
  // 1 for a regression. 3 if a cell is lost, or none has two trials in each run.
  Exit exit_status() const;

  static void fields(auto& self, auto& field) {
    field("started", self.started);
    field("tolerance", self.tolerance);
    field("differences", self.differences);
    field("shifts", self.shifts);
    field("lost", self.lost);
  }
};

// The intervals widen with the number of cells, so that noise alone fails the whole gate in at most 5% of runs.
SinceBaseline compare_runs(const Record& record, const Record& earlier, double tolerance);

}  // namespace nfsordma::analysis
