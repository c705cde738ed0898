#include <random>
#include <set>

#include "analysis/analysis.h"
#include "analysis/assessment.h"
#include "base/files.h"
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
          .clients = {target::ClientKind::kernel},
          .workloads = {{.name = "w"}},
          .trials = std::move(trials)};
}

std::string order_of(const Plan& plan, unsigned round) {
  std::string order;
  for (const Turn& turn : schedule(plan, round)) {
    order += std::to_string(turn.workload) + "ABC"[turn.side];
  }
  return order;
}

TEST(Plan, TheOrderFollowsFromTheSeedAndTurnsRoundEveryOtherRound) {
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Plan plan = make_plan({.profile = Profile::quick,
                                 .clients = {target::ClientKind::kernel},
                                 .workloads = {"read-1m", "write-1m"},
                                 .seed = seed},
                                1);
    const std::string first = order_of(plan, 1);
    orders.insert(first);
    EXPECT_EQ(order_of(plan, 1), first);
    EXPECT_THAT(first, testing::MatchesRegex("(0.0.1.1.|1.1.0.0.)"));
    EXPECT_NE(first.find("0A0B") == std::string::npos, order_of(plan, 2).find("0A0B") == std::string::npos);
  }
  EXPECT_EQ(orders.size(), 8U);
}

TEST(Plan, OnlyTheClockAddsRounds) {
  const Plan plan = make_plan({.profile = Profile::thorough, .budget = 100min}, 1);
  unsigned done = 0;
  while (wants_another_round(plan, done, done * 9min)) {
    ++done;
  }
  EXPECT_EQ(done, 10U);
  EXPECT_FALSE(wants_another_round(make_plan({.profile = Profile::thorough, .rounds = 2}, 1), 2, 1s));
  EXPECT_TRUE(wants_another_round(plan, 5, 200min));
}

TEST(Plan, TheStandardProfileHasTunedTcpAndSaysWhatItNeeds) {
  const Plan plan = make_plan({}, 8);
  EXPECT_EQ(plan.sides.at(2).spec.connections, 8U);
  EXPECT_EQ(make_plan({.mounts = {"tcp", "rdma"}}, 8).sides.size(), 2U);
  EXPECT_THAT(describe_needs(plan, "nas:/x", survey::StorageFacts{.file_system = "tmpfs"}),
              testing::MatchesRegex(".*fully for about 2. minutes, using 1.08 GiB in nas:/x. That is tmpfs.*"));
}

TEST(Plan, AWorkloadsNameSaysWhatItDoes) {
  const Plan plan = make_plan({.workloads = {"randrw-8k-depth32", "write-1m-buffered", "metadata", "stat"}}, 1);
  ASSERT_EQ(plan.workloads.size(), 5U);
  EXPECT_EQ(plan.workloads[0].job.title(), "8 KiB random mix (70% reads), depth 32");
  EXPECT_THAT(plan.workloads[1].clients, ElementsAre(target::ClientKind::kernel));
  for (const char* name : {"read", "read-x", "read-4k-deep", "read-4k-depth0", "read-buffered", "fio", ""}) {
    EXPECT_THAT(error_of([&] { make_plan({.workloads = {name}}, 1); }), HasSubstr("exit 2")) << name;
  }
  EXPECT_THAT(error_of([] { make_plan({.clients = {target::ClientKind::native}, .workloads = {"stat"}}, 1); }),
              HasSubstr("only through the kernel"));
  EXPECT_THAT(error_of([] { make_plan({.workloads = {"stat"}, .gates = {.min_throughput = 1}}, 1); }),
              HasSubstr("--min-throughput needs"));
}

TEST(Plan, TheSizeCoversAllFilesAndDepthOneHasOneJob) {
  const Plan plan = make_plan({.profile = Profile::standard, .workloads = {"core"}, .size = 100_MiB}, 64);
  EXPECT_EQ(plan.files * plan.file_size, 100_MiB);
  for (const Workload& workload : plan.workloads) {
    EXPECT_EQ(workload.job.jobs, workload.job.depth == 1 ? 1U : 4U) << workload.name;
  }
  EXPECT_THAT(error_of([] { make_plan({.size = 4_KiB}, 1); }),
              HasSubstr("exit 2: a file of 4 KiB does not hold one block of 1 MiB"));
}

TEST(Plan, TheCapsHoldForEveryKindOfWorkload) {
  for (const std::uint64_t size : {64_MiB, 100_MiB, 2_GiB}) {
    EXPECT_THAT(make_plan({.size = size}, 4).space(), AllOf(testing::Le(size), testing::Gt(size - 1_MiB)));
  }
  EXPECT_THAT(make_plan({.rate = 1_MiB}, 4).warnings,
              testing::IsSupersetOf({HasSubstr("read-1m is left out"), HasSubstr("write-1m-buffered is left out")}));
  EXPECT_THAT(error_of([] { make_plan({.workloads = {"read-1m"}, .rate = 64_KiB}, 4); }), HasSubstr("fewer than 10"));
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
  const analysis::Summary summary = analysis::summarize(record, {"w", target::ClientKind::kernel, "rdma"});
  EXPECT_EQ(summary.proved, 2U);
  EXPECT_NEAR(summary.ops_per_second, 400, 1e-9);

  const auto comparisons = analysis::compare_sides(record);
  ASSERT_EQ(comparisons.size(), 4U);
  for (const record::Comparison& comparison : comparisons) {
    const bool latency = comparison.metric == Metric::latency_p50 || comparison.metric == Metric::latency_p99;
    EXPECT_EQ(comparison.pairs, 2U);
    EXPECT_NEAR(comparison.ratio, latency ? 0.5 : 2, 0.01);
    EXPECT_EQ(comparison.verdict, stats::Verdict::better);
  }
}

TEST(Analysis, WithoutAProvedPairThereIsNoRatio) {
  EXPECT_THAT(
      analysis::compare_sides(record_of({trial_of(1, "tcp", 1), trial_of(1, "rdma", 2, mount::ProofStatus::unknown)})),
      IsEmpty());
}

TEST(Analysis, ACappedTrialGivesNoThroughputVerdict) {
  Record record = record_of({trial_of(1, "tcp", 100), trial_of(1, "rdma", 200)});
  record.workloads[0].job.rate = 1_MiB;
  const auto comparisons = analysis::compare_sides(record);
  ASSERT_EQ(comparisons.size(), 2U);
  EXPECT_EQ(comparisons[0].metric, Metric::latency_p50);
}

// Noise of 25% with a long tail of slow trials, on a machine that drifts both steadily and at random.
record::Comparison simulate(std::uint64_t seed, double true_ratio, unsigned rounds) {
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return (static_cast<double>(random() >> 11U) + 0.5) / 0x1p53; };
  const Plan plan{.sides = {{}, {}}, .clients = {target::ClientKind::kernel}, .workloads = {{}}, .seed = seed};
  std::vector<stats::Pair> pairs(rounds);
  double level = 1;
  for (unsigned round = 1; round <= rounds; ++round) {
    for (const Turn& turn : schedule(plan, round)) {
      level *= 0.98 * (0.95 + 0.1 * uniform());
      const double slowness = -0.25 / std::sqrt(2) * std::log(uniform() * uniform());
      (turn.side == 0 ? pairs[round - 1].baseline : pairs[round - 1].side) =
          level * (turn.side == 0 ? 1 : true_ratio) * std::exp(-slowness);
    }
  }
  const stats::Ratio ratio = stats::paired_ratio(pairs).value();
  return {.ci95 = std::vector{ratio.ci95->low, ratio.ci95->high}, .verdict = stats::judge(ratio, true)};
}

TEST(Simulation, TheIntervalCoversTheTrueRatioAndFindsADoubling) {
  constexpr unsigned runs = 2000;
  for (const unsigned rounds : {4U, 6U, 10U}) {
    double covered = 0;
    double found = 0;
    for (unsigned run = 0; run < runs; ++run) {
      const record::Comparison result = simulate(run + runs * rounds, 2, rounds);
      covered += result.ci95->front() <= 2 && result.ci95->back() >= 2 ? 1.0 / runs : 0;
      found += result.verdict == stats::Verdict::better ? 1.0 / runs : 0;
    }
    EXPECT_NEAR(covered, 0.95, 0.02) << rounds;
    EXPECT_GE(found, rounds == 10 ? 0.9 : 0.5) << rounds;
  }
}

TEST(Record, ADamagedOneGetsItsCauseNamed) {
  const std::string saved = read_file(fixture_path("records/schema-1.json"));
  const auto after = [&](const char* path, const Json& value) {
    Json json = parse_json(saved);
    json[Json::json_pointer(path)] = value;
    return error_of([&] { record::parse_record(json.dump()); });
  };
  EXPECT_THAT(error_of([] { record::parse_record(" \n"); }), HasSubstr("exit 2: it is empty"));
  EXPECT_THAT(error_of([&] { record::parse_record(saved.substr(0, saved.size() / 2)); }),
              HasSubstr("exit 2: it is cut off"));
  EXPECT_THAT(error_of([] { record::parse_record("{\n\"a\": nope}"); }), HasSubstr("line 2 is not valid JSON"));
  EXPECT_THAT(after("/schema", 2), HasSubstr("it has schema 2"));
  EXPECT_THAT(after("/trials/1/bytes", -5), HasSubstr("\"trials[1].bytes\" should be a whole number"));
  EXPECT_THAT(after("/trials/0/proof/status", "fine"), HasSubstr("one of proved|void|unknown"));
  EXPECT_THAT(after("/trials/0/side", "other"), HasSubstr("does not describe both"));
  EXPECT_THAT(after("/clients", Json::array()), HasSubstr("no clients"));
  EXPECT_EQ(after("/a_later_key", 1), "no error");
}

}  // namespace
}  // namespace nfsordma::compare
