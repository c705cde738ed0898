#include "accept/acceptance.h"
#include "base/files.h"
#include "report/describe.h"
#include "support/support.h"

// tests/lab/accept_test.cpp runs the checks themselves.
namespace nfsordma::accept {
namespace {

Acceptance concluded(const std::vector<CheckResult>& more) {
  Acceptance acceptance{.options = "vers=4.2", .versions = {"4.2"}, .checks = {{Status::pass, "Well.", "doctor"}}};
  acceptance.checks.insert(acceptance.checks.end(), more.begin(), more.end());
  conclude(acceptance, true);
  return acceptance;
}

TEST(AcceptVerdict, OnlyWhatAFileSystemCannotRuleOutMustPass) {
  EXPECT_EQ(concluded({{Status::not_provoked, "", "shape.long-call", "4.2"}}).exit_status(), Exit::ok);
  EXPECT_EQ(concluded({{Status::not_provoked, "", "shape.read-chunk", "3"}}).exit_status(), Exit::ok);
  EXPECT_EQ(concluded({{Status::not_provoked, "", "shape.read-chunk", "4.2"}}).exit_status(), Exit::cannot_test);
  EXPECT_EQ(concluded({prevented("", "app.locks")}).exit_status(), Exit::cannot_test);
  EXPECT_EQ(concluded({{Status::not_provoked, "", "failover.recovery"}}).exit_status(), Exit::cannot_test);
  const Acceptance rejected = concluded({{.status = Status::fail, .id = "shape.padding", .culprit = Culprit::rdma}});
  EXPECT_EQ(rejected.exit_status(), Exit::failed);
  EXPECT_THAT(rejected.summary, AllOf(HasSubstr("shape.padding"), HasSubstr("RDMA is at fault")));
}

TEST(AcceptVerdict, BlameReachesNoFurtherThanTheRunsOverTcp) {
  const auto failed = [](const char* version, std::optional<Culprit> culprit) {
    return CheckResult{.status = Status::fail, .id = "shape.padding", .version = version, .culprit = culprit};
  };
  const CheckResult tried = failed("4.2", Culprit::server);
  EXPECT_THAT(concluded({tried}).summary, HasSubstr("RDMA is not at fault."));
  EXPECT_THAT(concluded({tried, failed("3", {})}).summary,
              HasSubstr("RDMA is not at fault in shape.padding on NFS 4.2."));
  EXPECT_THAT(concluded({tried, failed("3", Culprit::rdma)}).summary,
              HasSubstr("RDMA is at fault in shape.padding on NFS 3."));
}

std::vector<Status> statuses_of(const Failover& failover) {
  const auto results = judge_failover(failover, 30s);
  return {results[0].status, results[1].status, results[2].status};
}

TEST(AcceptFailover, PassesOnlyAFaultThatWasOutlasted) {
  using enum Status;
  Failover failover{.time = 2min, .transport = "rdma", .is_data_checked = true};
  EXPECT_THAT(statuses_of(failover), ElementsAre(not_provoked, not_provoked, not_provoked));
  failover.stalls = {{1s, 3s}};
  EXPECT_THAT(statuses_of(failover), ElementsAre(not_provoked, not_provoked, not_provoked));
  failover.stalls = {{1s, 8s}};
  EXPECT_THAT(statuses_of(failover), ElementsAre(pass, pass, pass));
  failover.stalls = {};
  failover.reconnects = 1;
  EXPECT_THAT(statuses_of(failover), ElementsAre(pass, pass, pass));
  failover.stalls = {{1s, 31s}, {50s, 3s}};
  EXPECT_THAT(statuses_of(failover), ElementsAre(pass, pass, fail));
  failover.transport = "tcp";
  EXPECT_EQ(statuses_of(failover)[0], fail);
  EXPECT_THAT(statuses_of({.stalls = {{60s, 65s, false}}}), ElementsAre(fail, skipped, fail));
  EXPECT_THAT(statuses_of({.stalls = {{110s, 15s, false}}}), ElementsAre(skipped, skipped, skipped));
  EXPECT_THAT(statuses_of({.stalls = {{1s, 5s}}, .failure = "zeros", .is_damaged = true}),
              ElementsAre(skipped, fail, pass));
}

TEST(AcceptSpeed, AContractWithIopsAndLatencyIsTestedAtItsOwnRate) {
  const auto workloads =
      speed_workloads({{.reads = {.min_iops = 50'000, .max_latency = 2ms}, .writes = {.max_latency = 2ms}}, 4, 64_MiB});
  ASSERT_EQ(workloads.size(), 2U);
  EXPECT_NEAR(static_cast<double>(workloads[0].job.rate.value()) / 4_KiB, 55'000, 1);
  EXPECT_EQ(workloads[1].job.depth * workloads[1].job.jobs, 1U);
}

TEST(AcceptReport, OpensAgainInEveryFormatWithTheNoteAsText) {
  Acceptance acceptance = concluded({{Status::fail, "A <b> came back.", "shape.inline", "4.2"}});
  acceptance.notes = {"<script>ticket</script>"};
  const TemporaryDirectory out;
  out.write("accept.json", pretty_json(with_schema(encode(acceptance))));
  for (const char* format : {"html", "junit"}) {
    const Ran ran = run_nfsordma({"report", out.path(), "--format", format});
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.out, AllOf(HasSubstr("A &#60;b&#62; came back."), Not(HasSubstr("<script>"))));
  }
  EXPECT_EQ(run_nfsordma({"report", out.path(), "--json"}).out, read_file(out / "accept.json"));
}

TEST(AcceptCommand, RefusesBadInputBeforeItTouchesAnything) {
  const TemporaryDirectory local;
  const auto refuses = [&](std::vector<std::string> arguments, const std::string& text) {
    arguments.insert(arguments.begin(), {"accept", "--out", local / "out"});
    EXPECT_TRUE(refused(run_nfsordma(arguments), 2, text));
  };
  refuses({local.path()}, "is not on an NFS mount");
  refuses({local / "absent"}, "there is no directory");
  refuses({"127.0.0.1:/x", "--mount", "tcp"}, "for mounts over RDMA");
  refuses({"127.0.0.1:/x", "--mount", "vers=3,trunk=127.0.0.2"}, "NFS 4.1 or later");
  refuses({"127.0.0.1:/x", "--check", "shap"}, "there is no check 'shap'");
  refuses({"127.0.0.1:/x", "--max-stall", "5s"}, "--failover");
  for (const char* value : {"50,000", "1,2,3", ",", "0", "many"}) {
    refuses({"127.0.0.1:/x", "--min-iops", value}, "one for reads and one for writes");
  }
  refuses({"127.0.0.1:/x", "--max-latency", "2"}, "2ms");
  EXPECT_THAT(list_directory(local.path()), IsEmpty());
  local.write("out/junit.xml", "");
  refuses({"127.0.0.1:/x"}, "junit.xml exists already");
}

TEST(Gates, IoHoldsItsOneResultAgainstThoseOfItsDirection) {
  const auto status_of = [](const std::string& pattern, const std::string& iops) {
    return run_nfsordma({"io", "--client", "null", "--time", "20ms", "--rw", pattern, "--min-iops", iops}).status;
  };
  EXPECT_EQ(status_of("randread", "1k,999999999k"), 0);
  EXPECT_EQ(status_of("randwrite", "1k,999999999k"), 1);
  EXPECT_EQ(status_of("randwrite", "1k,"), 2);
  EXPECT_EQ(status_of("randrw", "10"), 0);
}

TEST(Gates, IopsAndLatencyAreForTheDeepestSmallWorkloadOfEachPattern) {
  using enum workload::Pattern;
  const std::vector<record::Workload> workloads{
      {"large", record::Metric::bytes_per_second, {.pattern = read, .block_size = 1_MiB}},
      {"deep", record::Metric::ops_per_second, {.pattern = randread}},
      {"lone", record::Metric::ops_per_second, {.pattern = randread, .depth = 1}}};
  const record::Limits all{1, 2, 3ms};
  EXPECT_EQ(analysis::applying(all, workloads[0], workloads), record::Limits{1});
  EXPECT_EQ(analysis::applying(all, workloads[1], workloads), (record::Limits{{}, 2, 3ms}));
  EXPECT_EQ(analysis::applying(all, workloads[2], workloads), record::Limits{});
  EXPECT_EQ(analysis::applying(all, workloads[0], {workloads[0]}), all);
}

}  // namespace
}  // namespace nfsordma::accept
