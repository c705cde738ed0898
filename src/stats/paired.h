#pragma once

#include <array>
#include <optional>
#include <span>

namespace nfsordma::stats {

// Two positive figures, measured back to back so that drift hits both alike.
struct Pair {
  double side;
  double baseline;
};

struct Interval {
  double low;
  double high;
};

struct Ratio {
  double estimate;
  std::optional<Interval> ci95;  // Needs two pairs.
};

// Side over baseline: the geometric mean of the pairs' ratios, with Student's t interval on their logarithms.
std::optional<Ratio> paired_ratio(std::span<const Pair> pairs);

enum class Verdict { better, worse, unclear };
constexpr auto names(Verdict /*unused*/) { return std::array{"better", "worse", "unclear"}; }

// Unclear unless the whole interval lies on one side of 1.
Verdict judge(const Ratio& ratio, bool higher_is_better);

}  // namespace nfsordma::stats
