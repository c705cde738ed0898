#include <regex>

#include "analysis/simulated_run.h"
#include "base/files.h"
#include "base/text.h"
#include "support/support.h"

namespace nfsordma::analysis {
namespace {

using record::Change;
using trial::TrialResult;

// The bar is that of tests/bench/verdicts, whose runs these are.
TEST(PlantedCauses, AreNamedFromTheirCounters) {
  const std::string text = run({"gzip", "-dc", fixture_path("planted/cells.jsonl.gz")}).out;
  const auto lines = split(trim(text), '\n');
  ASSERT_GT(lines.size(), 30U);
  for (const std::string_view line : lines) {
    const Json cell = parse_json(line);
    const Ladder ladder{.diagnosis = diagnose(decode<Evidence>(cell["evidence"]))};
    const std::string said = name_of(ladder.diagnosis.bottleneck) + " " + ladder.summary();
    const bool is_right = std::regex_search(said, std::regex(cell["right"].get<std::string>()));
    const bool is_honest = cell["score"] == "cannot tell" && ladder.diagnosis.bottleneck == Bottleneck::unknown;
    EXPECT_TRUE(is_right || is_honest || cell["score"] == "wrong") << said << "\n" << line;
  }
}

class Simulated : public testing::Test, protected SimulatedRun {
 protected:
  static void from_disk(TrialResult& outcome) {
    outcome.server_usage->disk_read = outcome.measured.bytes;
    outcome.server_usage->disk_busy_ms = 1000;
  }

  std::optional<Change> wanted(const std::string& side) const { return ladder(side).diagnosis.wanted; }
};

TEST_F(Simulated, AFullPortOrSlotIsNamed) {
  measure("rdma", 23);
  EXPECT_EQ(ladder("rdma").summary(),
            "are held back by the port's rate: NFS moved 184 Gb/s of the 200 Gb/s that it carries");
  record.server->pcie_rate = 14.4 * gigabyte;
  measure("rdma", 13);
  EXPECT_EQ(cause("rdma"), "pcie");
  EXPECT_EQ(wanted("rdma"), std::nullopt);
}

TEST_F(Simulated, OneFullCpuOfSixtyFourIsNamedWithItsWork) {
  set_link("rdma", 24);
  measure("rdma", 9, [](TrialResult& each) { each.client_cpus->core_load = 0.99; });
  EXPECT_EQ(ladder("rdma").summary(),
            "are held back by one full CPU of the client: CPU 17 was 99% busy, mostly with interrupts, and the 64 CPUs "
            "averaged 9%");
  measure("rdma", 9, [](TrialResult& each) { each.server_cpus->core_load = each.server_cpus->core_other = 1; });
  EXPECT_EQ(cause("rdma"), "unknown") << "Another program's full CPU is not in NFS's way.";
}

TEST_F(Simulated, OneFullCpuOfTwoIsNoFullHost) {
  Evidence evidence{.bytes_per_second = 1e9, .fastest = 1e9, .requests = 32, .passes_storage = false};
  evidence.server = {2, 0.91, counters::CpuUse{}};
  evidence.server->use->core_load = 1;
  EXPECT_EQ(diagnose(evidence).bottleneck, Bottleneck::one_core);
  evidence.server->load = 0.97;
  EXPECT_EQ(diagnose(evidence).bottleneck, Bottleneck::server_cpu);
}

TEST_F(Simulated, AClientThatPollsIsNotBlamedForItsFullCpu) {
  measure("rdma", 9, [](TrialResult& each) { each.client_cpus->core_load = 1; }, target::ClientKind::native);
  EXPECT_EQ(cause("rdma"), "unknown");
  record.sides[1].options = "wait=events";
  EXPECT_EQ(cause("rdma"), "one_core");
}

TEST_F(Simulated, CreditsAreNamedOnlyIfMoreWouldHelp) {
  job() = {.block_size = 4_KiB, .depth = 64, .jobs = 4};
  measure("rdma", 1.2, [](TrialResult& each) { each.calls = {each.calls->count, 190s, 62s}; });
  EXPECT_EQ(wanted("rdma"), Change::more_connections);
  EXPECT_THAT(findings(), ElementsAre("depth.credits"));
  follow_up("rdma", Change::more_connections, 1.3, 1.25);
  EXPECT_EQ(cause("rdma"), "unknown");
  follow_up("rdma", Change::more_connections, 3, 1.25);
  EXPECT_EQ(ladder("rdma").diagnosis.cause, "RDMA credits");

  record.sides[1].connections = 4;
  EXPECT_EQ(ladder("rdma").diagnosis.cause, "the session's slots") << "All connections share them.";
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Simulated, TheClientsSlotsAreNoLimitWhereTheServerGrantsMore) {
  job() = {.block_size = 4_KiB, .depth = 32};
  measure("rdma", 0.3, [](TrialResult& each) { each.calls = {each.calls->count, 24s, 8s}; });
  follow_up("rdma", Change::more_connections, 1, 0.3);
  record.session_slots = 8;
  EXPECT_THAT(ladder("rdma").diagnosis.advice, HasSubstr("nfs.max_session_slots"));
  record.session_slots = 1;
  EXPECT_THAT(ladder("rdma").diagnosis.advice, HasSubstr("Have the server grant more slots"));
}

TEST_F(Simulated, CallsThatWaitForASocketLackNoSlots) {
  job().pattern = workload::Pattern::write;
  set_link("tcp", 3);
  measure("tcp", 2.8, [](TrialResult& each) { each.calls = {each.calls->count, 27s, 4s, 0, 26}; });
  follow_up("tcp", Change::more_connections, 9, 2.9);
  EXPECT_EQ(cause("tcp"), "link");
  record.sides[0].connections = 8;
  measure("tcp", 2.8, [](TrialResult& each) { each.calls = {each.calls->count, 24s, 7s, 0, 3}; });
  EXPECT_NE(cause("tcp"), "credits");
}

TEST_F(Simulated, ThreadsAreNamedOnlyIfMoreWouldHelp) {
  record.storage->threads = 8;
  const auto starve = [](TrialResult& each) { each.server_usage->nfsd_woken = 0; };
  measure("rdma", 6, starve);
  EXPECT_EQ(cause("rdma"), "unknown") << "They may be waiting for a lock.";
  EXPECT_THAT(findings(), ElementsAre("server.threads"));
  measure("rdma", 6, [&](TrialResult& each) { starve(each), each.server_cpus->nfsd_cpus = 7.7; });
  EXPECT_EQ(cause("rdma"), "server_threads");

  set_storage(20);
  measure("rdma", 6, [&](TrialResult& each) { starve(each), from_disk(each); });
  EXPECT_EQ(wanted("rdma"), Change::no_nfs_few_threads);
  follow_up("tcp", Change::no_nfs_few_threads, 19);
  EXPECT_EQ(cause("rdma"), "unknown");
  follow_up("tcp", Change::no_nfs_few_threads, 7);
  EXPECT_EQ(cause("rdma"), "server_threads");
  set_storage(7);
  EXPECT_EQ(cause("rdma"), "storage");
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Simulated, StorageThatTheDataNeverMetIsNotBlamed) {
  set_storage(6.5);
  measure("rdma", 6, from_disk);
  EXPECT_EQ(cause("rdma"), "storage");
  measure("rdma", 6, [](TrialResult& each) { each.server_usage->disk_busy_ms = 1000; });
  EXPECT_EQ(cause("rdma"), "unknown");

  job().pattern = workload::Pattern::write;
  measure("rdma", 6, [](TrialResult& each) { each.server_usage->disk_busy_ms.reset(); });
  EXPECT_EQ(cause("rdma"), "storage") << "ZFS has no one disk.";
  record.storage->is_async = true;
  EXPECT_EQ(cause("rdma"), "unknown");
}

TEST_F(Simulated, StorageThatTakesMuchOfARequestsTimeIsTriedAgainstTheCache) {
  set_storage(12);
  measure("rdma", 6, from_disk);
  EXPECT_EQ(wanted("rdma"), Change::smaller_file);
  follow_up("rdma", Change::smaller_file, 11);
  EXPECT_EQ(cause("rdma"), "storage");
  set_storage(24);
  EXPECT_EQ(cause("rdma"), "unknown") << "A quarter of the time cannot explain that gain.";
}

TEST_F(Simulated, ACallOfTwoRoundTripsIsLatencyUnlessACpuIsFull) {
  job() = {.block_size = 4_KiB, .depth = 16};
  const double rate = 16 * 4096 / 18e-6 / gigabyte;
  measure("rdma", rate);
  EXPECT_EQ(cause("rdma"), "latency");
  measure("rdma", rate, [](TrialResult& each) { each.server_cpus->core_load = 1; });
  EXPECT_EQ(cause("rdma"), "one_core");
}

TEST_F(Simulated, StorageIsNotBlamedWhereAnotherSideGetsFarMore) {
  set_storage(3.2);
  measure("tcp", 2, from_disk);
  EXPECT_EQ(cause("tcp"), "storage");
  measure("rdma", 3.1, from_disk);
  EXPECT_EQ(cause("tcp") + " " + cause("rdma"), "unknown storage");
}

TEST_F(Simulated, AClustersFileSystemReadsNoDiskAndCanStillBeSlow) {
  record.storage->file_system = "ceph";
  measure("rdma", 2);
  follow_up("rdma", Change::smaller_file, 9);
  EXPECT_EQ(cause("rdma"), "storage");
}

TEST_F(Simulated, AMixHasTheRateOfThePortInEachDirection) {
  job().pattern = workload::Pattern::randrw;
  measure("rdma", 22, [](TrialResult& each) { each.bytes_written = each.measured.bytes * 3 / 10; });
  EXPECT_EQ(cause("rdma"), "unknown");
  measure("rdma", 33, [](TrialResult& each) { each.bytes_written = each.measured.bytes * 3 / 10; });
  EXPECT_THAT(ladder("rdma").summary(), HasSubstr("185 Gb/s of the 200"));
}

TEST_F(Simulated, AStallIsLossOnlyWithATimeoutAndOtherClientsErrorsAreNotOurs) {
  const auto stall = [](TrialResult& each) { each.measured.longest_gap = 700ms, each.client_usage->fabric_errors = 1; };
  measure("rdma", 6, stall);
  EXPECT_EQ(cause("rdma"), "unknown");
  measure("rdma", 6, [&](TrialResult& each) { stall(each), each.server_usage->ack_timeouts = 1; });
  EXPECT_EQ(cause("rdma"), "loss");
  measure("rdma", 6, [](TrialResult& each) {
    each.server_usage->fabric_errors = 9000, each.server_usage->nfsd_enqueued = 900'000;
  });
  EXPECT_EQ(cause("rdma"), "unknown");
}

TEST_F(Simulated, ABusyDiskIsOnlyASuspect) {
  measure("rdma", 6, from_disk);
  EXPECT_EQ(wanted("rdma"), Change::no_nfs);
  follow_up("rdma", Change::no_nfs, 24);
  EXPECT_EQ(cause("rdma"), "unknown");
  follow_up("rdma", Change::no_nfs, 7);
  EXPECT_EQ(cause("rdma"), "storage");
}

TEST_F(Simulated, LossCountsByItsShareAndOnlyOnOurOwnTraffic) {
  measure("rdma", 6, [](TrialResult& each) { each.client_usage->fabric_errors = 50; });
  EXPECT_EQ(cause("rdma"), "unknown");
  measure("rdma", 6, [](TrialResult& each) { each.client_usage->fabric_errors = 9000; });
  EXPECT_EQ(cause("rdma"), "loss");

  measure("tcp", 1, [](TrialResult& each) { each.server_usage->tcp_resent = 2000; });
  EXPECT_EQ(cause("tcp"), "loss");
  measure("tcp", 1, [](TrialResult& each) { each.server_usage->tcp_needless = each.server_usage->tcp_resent = 2000; });
  EXPECT_EQ(cause("tcp"), "unknown") << "The acknowledgements were only late.";
  measure("tcp", 1, [](TrialResult& each) { each.server_usage->tcp_resent = 200; });
  EXPECT_EQ(wanted("tcp"), Change::more_connections) << "The path may be full.";
  measure("tcp", 1,
          [](TrialResult& each) { each.server_usage->tcp_resent = 90'000, each.server_usage->tcp_sent = 9'000'000; });
  EXPECT_EQ(cause("tcp"), "unknown") << "Those were other clients' segments.";
  measure("tcp", 3, [](TrialResult& each) { each.server_usage->tcp_resent = 500, each.client_cpus->core_load = 1; });
  EXPECT_EQ(cause("tcp"), "one_core");
}

TEST_F(Simulated, ASlowHopIsNotTakenForTheLossThatItCauses) {
  set_link("tcp", 4.8);
  set_link("rdma", 4.6);
  measure("rdma", 4.4, [](TrialResult& each) { each.client_usage->fabric_errors = 9000; });
  EXPECT_EQ(cause("rdma"), "link");
}

TEST_F(Simulated, SmallCallsAreNamedOnlyIfLargerOnesHelp) {
  record.sides[1].options = "rsize=65536";
  measure("rdma", 5, [](TrialResult& each) {
    each.mount_options = "vers=4.2,rsize=65536";
    each.calls->count *= 16;
    each.client_cpus->core_load = 1;
  });
  EXPECT_EQ(wanted("rdma"), Change::larger_calls);
  EXPECT_THAT(ladder("rdma").diagnosis.advice, HasSubstr("'larger calls' has no result"));
  follow_up("rdma", Change::larger_calls, 5.5);
  EXPECT_EQ(cause("rdma"), "one_core");
  follow_up("rdma", Change::larger_calls, 15);
  EXPECT_EQ(ladder("rdma").summary(),
            "are held back by the size of a call: rsize=65536 cuts each request into 16 calls, and without rsize NFS "
            "got 14.0 GiB/s");
}

TEST_F(Simulated, ALoneRequestIsHeldBackByLatency) {
  job() = {.block_size = 4_KiB, .depth = 1};
  measure("rdma", 0.1);
  EXPECT_EQ(cause("rdma"), "latency");
  EXPECT_EQ(wanted("rdma"), std::nullopt);
}

TEST_F(Simulated, AnApplianceIsJudgedByExperimentsAlone) {
  measure("rdma", 4);
  lose_ssh();
  EXPECT_EQ(wanted("rdma"), Change::smaller_file);
  follow_up("rdma", Change::smaller_file, 18);
  EXPECT_EQ(cause("rdma"), "storage");
  follow_up("rdma", Change::smaller_file, 4.2);
  EXPECT_EQ(wanted("rdma"), Change::more_depth);
  follow_up("rdma", Change::more_depth, 9);
  EXPECT_EQ(cause("rdma"), "latency");
  follow_up("rdma", Change::more_depth, 4.2);
  follow_up("rdma", Change::more_connections, 12, 4.1);
  EXPECT_EQ(ladder("rdma").diagnosis.cause, "too few connections");
  follow_up("rdma", Change::more_connections, 12, 11);
  EXPECT_EQ(cause("rdma"), "kernel_client");
  follow_up("rdma", Change::more_connections, 4.2, 4.1);
  EXPECT_EQ(wanted("rdma"), std::nullopt);
  EXPECT_THAT(ladder("rdma").summary(), HasSubstr("cannot tell"));
  EXPECT_THAT(ladder("rdma").diagnosis.advice, HasSubstr("--ssh would tell"));
}

TEST_F(Simulated, ACeilingThatNfsExceedsHasFailedAndNoStepKeepsMoreThanAll) {
  measure("rdma", 12);
  set_link("rdma", 11.9);
  EXPECT_EQ(cause("rdma"), "link");
  EXPECT_EQ(ladder("rdma").steps.back().kept, 1);
  EXPECT_EQ(ladder("rdma").steps.at(2).ci95.value().size(), 2U);

  set_link("rdma", 10);
  const Ladder failed = ladder("rdma");
  EXPECT_EQ(cause("rdma"), "unknown");
  EXPECT_TRUE(failed.steps.at(2).has_failed);
  EXPECT_EQ(failed.steps.back().above, Rung::port);
  EXPECT_NEAR(failed.steps.back().kept.value(), 12.0 / 25, 0.01);
  EXPECT_THAT(findings(), ElementsAre("ceiling.exceeded"));
}

TEST_F(Simulated, ARawLinkOfOneConnectionSaysNothingOfSeveral) {
  record.link.results = {{raw_test_for(Transport::rdma, true), {12'000'000'000, 1, 1s}}};
  measure("rdma", 11);
  EXPECT_EQ(cause("rdma"), "link");
  record.sides[1].connections = 8;
  EXPECT_EQ(cause("rdma"), "unknown");
}

TEST_F(Simulated, UntunedTcpIsNoFindingWhereMoreConnectionsCouldNotHelp) {
  measure("rdma", 23);
  measure("tcp", 3);
  EXPECT_THAT(findings(), ElementsAre("settings.untuned"));
  measure("tcp", 22);
  EXPECT_THAT(findings(), IsEmpty());
  job().depth = job().jobs = 1;
  measure("tcp", 1);
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Simulated, EveryWorkloadAtFullSpeedHasALadderAndTheLargestComesFirst) {
  record.workloads.insert(record.workloads.end(), {{.name = "large", .job = {.block_size = 4_MiB}},
                                                   {.name = "create", .kind = record::WorkloadKind::create},
                                                   {.name = "capped", .job = {.rate = 1_MiB}}});
  measure("rdma", 5);
  for (const char* name : {"large", "create", "capped"}) {
    record.trials.push_back({1, name, "rdma", record.trials.front().outcome});
  }
  const auto ladders = build_ladders(record);
  EXPECT_THAT(transformed(ladders, [](const Ladder& each) { return each.workload; }),
              ElementsAre("large", "w", "create"));
  EXPECT_EQ(ladders.back().diagnosis.wanted, std::nullopt);
}

}  // namespace
}  // namespace nfsordma::analysis
