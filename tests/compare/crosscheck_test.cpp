#include "compare/crosscheck.h"

#include "link/perftest.h"
#include "support/support.h"

namespace nfsordma::compare {
namespace {

TEST(Crosscheck, AgreesOrDiffersOnlyBeyondTheNoise) {
  const auto agreement = [](double first, double second) {
    ToolComparison comparison;
    comparison.judge({{first, 100}, {second, 100}, {first, 100}, {second, 100}});
    return comparison.agreement;
  };
  EXPECT_EQ(agreement(98, 104), Agreement::agrees);
  EXPECT_EQ(agreement(70, 140), Agreement::unclear);
  EXPECT_EQ(agreement(140, 145), Agreement::differs);
  EXPECT_EQ(agreement(60, 62), Agreement::differs);
}

TEST(Crosscheck, ReadsPerftestsTables) {
  const link::Test bandwidth{.size = 65536};
  EXPECT_DOUBLE_EQ(
      link::parse_perftest(bandwidth, "---\n #bytes #iterations ...\n 65536 9 0.00 11029.50 0.176472\n---\n"),
      0.176472e6 * 65536);
  EXPECT_DOUBLE_EQ(
      link::parse_perftest({.mode = link::Mode::latency, .size = 2}, " #bytes ...\n 2 5000 1.1 9.9 1.5 1.6\n"), 1.5e-6);
  EXPECT_THAT(error_of([&] { link::parse_perftest(bandwidth, " #bytes\nCompletion with error at client\n"); }),
              HasSubstr("cannot read what ib_write_bw printed"));
}

}  // namespace
}  // namespace nfsordma::compare
