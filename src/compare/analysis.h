#pragma once

#include "compare/record.h"

// From trials to figures. Only proved trials ever count.
namespace nfsordma::compare {

// One workload through one client on one side, over all rounds.
struct Cell {
  std::string workload;
  trial::Client client;
  std::string side;
};

std::vector<const Trial*> trials_of(const Record& record, const Cell& cell);

struct Summary {
  unsigned trials = 0;
  unsigned proved = 0;
  unsigned voided = 0;
  double bytes_per_second = 0;  // Geometric means, like the ratios, so that the two agree.
  double ops_per_second = 0;
  stats::Percentiles latency;  // Of the merged histograms.
};

Summary summarize(const Record& record, const Cell& cell);

// Each side against the baseline, on every metric, from the rounds in which both were proved.
// A client is compared only with itself.
std::vector<Comparison> compare_sides(const Record& record);

}  // namespace nfsordma::compare
