#include "analysis/scaling.h"

#include "analysis/analysis.h"
#include "analysis/assessment.h"
#include "compare/plan.h"
#include "report/run_report.h"
#include "support/support.h"

namespace nfsordma::analysis {
namespace {

using mount::ProofStatus;

record::Share share_of(const std::string& host, std::uint64_t mebibytes, Duration delay = 0s,
                       ProofStatus status = ProofStatus::proved) {
  return {
      host,
      delay,
      {.measured = {mebibytes * 1_MiB, mebibytes, 1s},
       .proof = {.status = status, .reasons = std::vector<std::string>(status == ProofStatus::proved ? 0 : 1, "why")}}};
}

TEST(Total, HostsThatDidNotOverlapCannotRaiseTheRate) {
  EXPECT_DOUBLE_EQ(total_of({share_of("a", 100), share_of("b", 100)}, {}, {}).measured.ops_per_second(), 200);
  EXPECT_DOUBLE_EQ(total_of({share_of("a", 100), share_of("b", 100, 1s)}, {}, {}).measured.ops_per_second(), 100);
}

TEST(Total, IsProvedOnlyIfEveryShareIs) {
  const record::Share proved = share_of("a", 1);
  const record::Share unknown = share_of("b", 1, 0s, ProofStatus::unknown);
  const record::Share voided = share_of("c", 1, 0s, ProofStatus::void_);
  EXPECT_TRUE(total_of({proved, proved}, {}, {}).is_proved());
  EXPECT_EQ(total_of({unknown, proved}, {}, {}).proof.status, ProofStatus::unknown);
  EXPECT_TRUE(total_of({proved, unknown, voided}, {}, {}).is_void());
  EXPECT_TRUE(total_of({voided, unknown, proved}, {}, {}).is_void());
  EXPECT_THAT(total_of({proved, voided}, {}, {}).proof.reasons, ElementsAre("on c, why"));
  EXPECT_TRUE(total_of({proved}, counters::HostUsage{.link_drops = 0}, counters::HostUsage{.link_drops = 1}).is_void());
}

TEST(Total, CountsNoFaultOnlyIfEveryHostCountedNone) {
  const auto errors_of = [](counters::Count one, counters::Count other) {
    std::vector shares{share_of("a", 1), share_of("b", 1)};
    shares[0].outcome.client_usage = {.fabric_errors = one};
    shares[1].outcome.client_usage = {.fabric_errors = other};
    return total_of(shares, {}, {}).client_usage->fabric_errors;
  };
  EXPECT_EQ(errors_of(0, 0), 0U);
  EXPECT_EQ(errors_of(0, std::nullopt), std::nullopt);
  EXPECT_EQ(errors_of(std::nullopt, 3), 3U);
}

TEST(Total, TheWaitForFioToStartIsNotCountedAsIdleTime) {
  counters::HostUsage usage{.capacity = 10s, .idle = 6s};
  usage.trim_idle_time(share_of("a", 1).outcome.share_of(2s));
  EXPECT_EQ(usage.capacity, 5s);
  EXPECT_EQ(usage.busy(), 4s);
  usage.trim_idle_time(0.1);
  EXPECT_EQ(usage.capacity, 4s);
  EXPECT_EQ(usage.idle, 0s);
}

TEST(Scaling, ThePlanDoublesTheHostsAndSharesOutTheSize) {
  const compare::Plan plan =
      compare::make_plan({.hosts = std::vector<remote::SshTarget>(5), .workloads = {"read-1m"}, .size = 40_MiB}, 1);
  std::vector<std::string> names;
  for (const Workload& workload : plan.workloads) {
    names.push_back(workload.name);
  }
  EXPECT_THAT(names, ElementsAre("read-1m@1", "read-1m@2", "read-1m@4", "read-1m@5"));
  EXPECT_EQ(plan.total_space(), 40_MiB);
}

TEST(Scaling, GivesTheGrowthAndNamesOnlyAClearStraggler) {
  const workload::Job job{.pattern = workload::Pattern::read, .block_size = 1_MiB};
  Record record{.hosts = {{"a"}, {"b"}, {"slow"}, {"noisy"}},
                .sides = {{.name = "rdma"}},
                .clients = {target::ClientKind::kernel},
                .workloads = {{.name = "w@1", .job = job, .hosts = 1}, {.name = "w@4", .job = job, .hosts = 4}}};
  for (unsigned round = 1; round <= 4; ++round) {
    const std::vector one{share_of("a", 1000)};
    const std::vector all{share_of("a", 800), share_of("b", 800), share_of("slow", 300 + round),
                          share_of("noisy", round % 2 == 0 ? 1200 : 200)};
    record.trials.push_back({round, "w@1", "rdma", total_of(one, {}, {}), one});
    record.trials.push_back({round, "w@4", "rdma", total_of(all, {}, {}), all});
  }
  record = record::parse_record(to_json_text(record));
  const Scaling scaling = find_scaling(record).at(0);
  EXPECT_NEAR(scaling.steps.at(1).gain.value(), 2.55, 0.01);
  EXPECT_NEAR(scaling.shares.at(0).share, 0.334, 0.001);
  EXPECT_THAT(report::render_text(report::describe_run(record), false),
              AllOf(HasSubstr("slow is a straggler in: 1 MiB read on rdma."), Not(HasSubstr("noisy is"))));
}

}  // namespace
}  // namespace nfsordma::analysis
