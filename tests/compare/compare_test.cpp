#include "base/files.h"
#include "compare/analysis.h"
#include "compare/plan.h"
#include "support/support.h"

namespace nfsordma::compare {
namespace {

Trial trial_of(unsigned round, const std::string& side, std::uint64_t operations,
               mount::ProofStatus status = mount::ProofStatus::proved) {
  stats::Histogram latencies;
  latencies.record(Duration(1s) / operations);
  return {round,
          "w",
          side,
          {.measured = {operations * 4096, operations, 1s, latencies.save()}, .proof = {.status = status}}};
}

Record record_of(std::vector<Trial> trials) {
  return {.sides = {{.name = "tcp"}, {.name = "rdma"}},
          .clients = {trial::Client::kernel},
          .workloads = {{.name = "w"}},
          .trials = std::move(trials)};
}

TEST(Plan, SidesAlternateFromRoundToRound) {
  std::string order;
  for (const Turn& turn : schedule(
           make_plan({.clients = {trial::Client::kernel}, .workloads = {"read-1m", "write-1m"}, .rounds = 3}, 1))) {
    order += "AB"[turn.side];
  }
  EXPECT_EQ(order,
            "ABAB"
            "BABA"
            "ABAB");
}

TEST(Plan, TheSizeCoversAllFilesAndDepthOneHasOneJob) {
  const Plan plan = make_plan({.size = 100_MiB}, 64);
  EXPECT_EQ(plan.files * plan.file_size, 100_MiB);
  for (const Workload& workload : plan.workloads) {
    EXPECT_EQ(workload.job.jobs, workload.job.depth == 1 ? 1U : 4U) << workload.name;
  }
  EXPECT_THAT(error_of([] { make_plan({.size = 4_KiB}, 1); }),
              HasSubstr("exit 2: a file of 4 KiB does not hold one block of 1 MiB"));
}

TEST(Plan, TheSameOptionsTwiceAreTwoSides) {
  const Plan plan = make_plan({.mounts = {"proto=tcp", "proto=tcp", "rdma,vers=3"}, .version = "4.1"}, 1);
  EXPECT_EQ(plan.sides.at(1).name, "proto=tcp #2");
  EXPECT_EQ(plan.sides.at(1).spec.version, "4.1");
  EXPECT_EQ(plan.sides.at(2).spec.version, "3");
}

TEST(Analysis, AVoidTrialIsNeverAveragedIn) {
  const Record record = record_of({trial_of(1, "tcp", 100), trial_of(1, "rdma", 200),
                                   trial_of(2, "rdma", 999'999, mount::ProofStatus::void_), trial_of(2, "tcp", 1000),
                                   trial_of(3, "tcp", 400), trial_of(3, "rdma", 800)});
  const Summary summary = summarize(record, {"w", trial::Client::kernel, "rdma"});
  EXPECT_EQ(summary.proved, 2U);
  EXPECT_NEAR(summary.ops_per_second, 400, 1e-9);

  const auto comparisons = compare_sides(record);
  ASSERT_EQ(comparisons.size(), 4U);
  for (const Comparison& comparison : comparisons) {
    const bool latency = comparison.metric == Metric::latency_p50 || comparison.metric == Metric::latency_p99;
    EXPECT_EQ(comparison.pairs, 2U);
    EXPECT_NEAR(comparison.ratio, latency ? 0.5 : 2, 0.01);
    EXPECT_EQ(comparison.verdict, stats::Verdict::better);
  }
}

TEST(Analysis, WithoutAProvedPairThereIsNoRatio) {
  EXPECT_THAT(compare_sides(record_of({trial_of(1, "tcp", 1), trial_of(1, "rdma", 2, mount::ProofStatus::unknown)})),
              IsEmpty());
}

TEST(Record, AReleasedRecordOpensWhole) {
  const std::string saved = read_file(fixture_path("records/schema-1.json"));
  const Json again = parse_json(to_json_text(parse_record(saved))).flatten();
  const Json original = parse_json(saved).flatten();
  for (const auto& [path, value] : original.items()) {
    EXPECT_EQ(again.value(path, Json("missing")), value) << path;
  }
}

TEST(Record, ADamagedOneGetsItsCauseNamed) {
  const std::string saved = read_file(fixture_path("records/schema-1.json"));
  const auto after = [&](const char* path, const Json& value) {
    Json json = parse_json(saved);
    json[Json::json_pointer(path)] = value;
    return error_of([&] { parse_record(json.dump()); });
  };
  EXPECT_THAT(error_of([] { parse_record(" \n"); }), HasSubstr("exit 2: it is empty"));
  EXPECT_THAT(error_of([&] { parse_record(saved.substr(0, saved.size() / 2)); }), HasSubstr("exit 2: it is cut off"));
  EXPECT_THAT(error_of([] { parse_record("{\n\"a\": nope}"); }), HasSubstr("line 2 is not valid JSON"));
  EXPECT_THAT(after("/schema", 2), HasSubstr("it has schema 2"));
  EXPECT_THAT(after("/trials/1/bytes", -5), HasSubstr("\"trials[1].bytes\" should be a whole number"));
  EXPECT_THAT(after("/trials/0/proof/status", "fine"), HasSubstr("one of proved|void|unknown"));
  EXPECT_THAT(after("/trials/0/side", "other"), HasSubstr("does not describe both"));
  EXPECT_EQ(after("/a_later_key", 1), "no error");
}

}  // namespace
}  // namespace nfsordma::compare
