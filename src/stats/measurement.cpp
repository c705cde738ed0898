#include "stats/measurement.h"

namespace nfsordma::stats {

Percentiles Measurement::latency() const {
  Histogram whole;
  whole.merge(histogram);
  return whole.percentiles();
}

void Measurement::overlay(const Measurement& concurrent) {
  bytes += concurrent.bytes;
  operations += concurrent.operations;
  elapsed = std::max(elapsed, concurrent.elapsed);
  Histogram merged;
  merged.merge(histogram);
  merged.merge(concurrent.histogram);
  histogram = merged.save();
}

}  // namespace nfsordma::stats
