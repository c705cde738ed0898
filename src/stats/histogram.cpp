#include "stats/histogram.h"

#include <numeric>

namespace nfsordma::stats {

std::uint64_t Histogram::lowest_in(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket >> precision_bits, 1) - 1;
  return (bucket - (shift << precision_bits)) << shift;
}

void Histogram::merge(const SavedHistogram& other) {
  for (std::size_t index = 0; index < std::min(other.from_ns.size(), other.counts.size()); ++index) {
    counts_[bucket_of(other.from_ns[index])] += other.counts[index];
  }
  sum_ += other.sum_ns;
  max_ = std::max(max_, other.max_ns);
}

SavedHistogram Histogram::save() const {
  SavedHistogram saved{.sum_ns = sum_, .max_ns = max_};
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    if (counts_[bucket] > 0) {
      saved.from_ns.push_back(lowest_in(bucket));
      saved.counts.push_back(counts_[bucket]);
    }
  }
  return saved;
}

std::uint64_t Histogram::count() const { return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0}); }

Duration Histogram::at_permille(unsigned permille) const {
  const std::uint64_t rank = (count() * permille + 999) / 1000;  // The nearest rank, rounded up.
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen >= rank && seen > 0) {
      return Duration(std::min(std::midpoint(lowest_in(bucket), lowest_in(bucket + 1)), max_));
    }
  }
  return 0ns;
}

Percentiles Histogram::percentiles() const {
  return {.p50 = at_permille(500),
          .p99 = at_permille(990),
          .p99_9 = at_permille(999),
          .max = Duration(max_),
          .mean = Duration(sum_ / std::max<std::uint64_t>(count(), 1))};
}

}  // namespace nfsordma::stats
