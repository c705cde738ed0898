#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "base/units.h"

namespace nfsordma::stats {

struct Percentiles {
  Duration p50{};
  Duration p99{};
  Duration p99_9{};
  Duration max{};
  Duration mean{};

  static void fields(auto& self, auto& field) {
    field("p50", self.p50);
    field("p99", self.p99);
    field("p99_9", self.p99_9);
    field("max", self.max);
    field("mean", self.mean);
  }
};

// A histogram as it is saved: only the buckets in use, each named by its lowest value.
struct SavedHistogram {
  std::vector<std::uint64_t> from_ns;
  std::vector<std::uint64_t> counts;
  std::uint64_t sum_ns = 0;
  std::uint64_t max_ns = 0;

  static void fields(auto& self, auto& field) {
    field("from_ns", self.from_ns);
    field("counts", self.counts);
    field("sum_ns", self.sum_ns);
    field("max_ns", self.max_ns);
  }
};

// Latencies in fixed memory. Each power of two has 64 buckets and a percentile is the middle of its bucket, so it is
// within 1/128 of the true sample. The mean and the maximum are exact.
class Histogram {
 public:
  void record(Duration latency) {
    const auto nanoseconds = static_cast<std::uint64_t>(latency.count());
    ++counts_[bucket_of(nanoseconds)];
    sum_ += nanoseconds;
    max_ = std::max(max_, nanoseconds);
  }

  void merge(const SavedHistogram& other);
  SavedHistogram save() const;

  std::uint64_t count() const;

  // The smallest sample that at least this many thousandths of all samples do not exceed.
  Duration at_permille(unsigned permille) const;
  Percentiles percentiles() const;

 private:
  static constexpr unsigned precision_bits = 6;
  static constexpr unsigned range_bits = 42;  // 73 minutes. Longer samples share the last bucket.

  // Values below 128 have a bucket each. Above, the top seven bits choose one, and each bit dropped adds 64.
  static std::size_t bucket_of(std::uint64_t value) {
    value = std::min(value, (std::uint64_t{1} << range_bits) - 1);
    const auto shift = static_cast<unsigned>(std::bit_width(value >> (precision_bits + 1)));
    return (std::size_t{shift} << precision_bits) + (value >> shift);
  }
  static std::uint64_t lowest_in(std::size_t bucket);

  std::array<std::uint64_t, (range_bits - precision_bits + 1) << precision_bits> counts_{};
  std::uint64_t sum_ = 0;
  std::uint64_t max_ = 0;
};

}  // namespace nfsordma::stats
