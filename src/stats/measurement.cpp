#include "stats/measurement.h"

namespace nfsordma::stats {

Percentiles Measurement::latency() const {
  Histogram whole;
  whole.merge(histogram);
  return whole.percentiles();
}

void Measurement::append(const Measurement& later) {
  const Duration total = elapsed + later.elapsed;
  overlay(later);
  elapsed = total;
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
