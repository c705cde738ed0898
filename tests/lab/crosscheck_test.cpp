#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

using Crosschecking = ReadyLab;

// Whether they agree is for a benchmark to say. A wrong unit or column would be out by far more than this.
TEST_F(Crosschecking, SlowEveryResultHasItsPeersBesideIt) {
  const Ran ran =
      on_client("nfsordma crosscheck " + the_export + " --ssh server --rounds 2 --time 500ms --size 16m --json");
  ASSERT_LE(ran.status, 1) << ran;
  const Json results = ran.json()["results"];
  ASSERT_EQ(results.size(), 11U) << ran;
  for (const Json& result : results) {
    EXPECT_NEAR(std::log10(result["ratio"].get<double>()), 0, 1) << result;
  }
  RecordProperty("results", results.dump());
  EXPECT_EQ(server("pgrep -a '^ib_(write|read|send)_'; true"), "");
}

}  // namespace
}  // namespace nfsordma::lab
