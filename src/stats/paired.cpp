#include "stats/paired.h"

#include <cmath>

#include <boost/math/distributions/students_t.hpp>

namespace nfsordma::stats {

std::optional<Ratio> paired_ratio(std::span<const Pair> pairs) {
  if (pairs.empty()) {
    return std::nullopt;
  }
  const auto count = static_cast<double>(pairs.size());
  double mean = 0;
  for (const Pair& pair : pairs) {
    mean += std::log(pair.side / pair.baseline) / count;
  }
  if (pairs.size() < 2) {
    return Ratio{std::exp(mean), std::nullopt};
  }
  double variance = 0;
  for (const Pair& pair : pairs) {
    variance += std::pow(std::log(pair.side / pair.baseline) - mean, 2) / (count - 1);
  }
  const double margin = boost::math::quantile(boost::math::students_t(count - 1), 0.975) * std::sqrt(variance / count);
  return Ratio{std::exp(mean), Interval{std::exp(mean - margin), std::exp(mean + margin)}};
}

Verdict judge(const Ratio& ratio, bool higher_is_better) {
  if (!ratio.ci95 || (ratio.ci95->low <= 1 && ratio.ci95->high >= 1)) {
    return Verdict::unclear;
  }
  return (ratio.ci95->low > 1) == higher_is_better ? Verdict::better : Verdict::worse;
}

}  // namespace nfsordma::stats
