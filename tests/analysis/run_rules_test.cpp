#include <fmt/format.h>

#include "analysis/assessment.h"
#include "base/files.h"
#include "base/ranges.h"
#include "support/support.h"

namespace nfsordma::analysis {
namespace {

// A run of two client hosts on real cards, as near to each rule's threshold as it can be without a finding.
Record clean_run() {
  const host::RdmaFacts card{.driver = "mlx5_core", .link_layer = "Ethernet"};
  const counters::HostUsage usage{64s, 48s, 0, 500'000, 0, 0};
  const trial::TrialResult outcome{
      .mount_options = "vers=4.2,rsize=65536,sec=krb5",
      .measured = {1'000'000, 16, 1s, {.sum_ns = 64'000'000'000}, 499ms},
      .proof = {.status = mount::ProofStatus::proved},
      .calls = trial::RpcStats{.count = 1000, .queued = 1s, .round_trip = 63s, .foreign = 20},
      .client_usage = usage,
      .server_usage = usage};
  const std::vector<record::Share> shares{{"a", 0s, outcome}, {"b", 100ms, outcome}};
  return {.address = "192.0.2.1",
          .client = {.cpu_count = 64, .address = "192.0.2.2", .rdma = card},
          .server = host::HostFacts{.cpu_count = 64, .address = "192.0.2.1", .rdma = card},
          .nfs_server = nfs::ServerFacts{.grant = {{64}}},
          .storage = survey::StorageFacts{.file_system = "xfs", .is_async = false, .threads = 64},
          .server_load = 0.02,
          .sides = {{.name = "tcp", .options = "rsize=65536", .connections = 2},
                    {.name = "rdma", .options = "rsize=65536", .transport = Transport::rdma}},
          .clients = {target::ClientKind::kernel},
          .workloads = {{.name = "w", .job = {.depth = 16, .jobs = 4}}},
          .trials = {{1, "w", "tcp", outcome}, {1, "w", "rdma", outcome}, {1, "w", "tcp", outcome, shares}}};
}

struct RuleCase {
  std::string id;
  std::string says;
  std::function<void(Record&)> spoil;
};

trial::TrialResult& on_tcp(Record& run) { return run.trials[0].outcome; }
trial::TrialResult& on_rdma(Record& run) { return run.trials[1].outcome; }

std::vector<RuleCase> rule_cases() {
  return {{"settings.not-granted", "rsize=131072, and got 65536",
           [](Record& run) { run.sides[1].options = "rsize=131072"; }},
          {"settings.differ", "vers=4.1 and tcp has vers=4.2",
           [](Record& run) { on_rdma(run).mount_options = "vers=4.1,rsize=65536,sec=krb5"; }},
          {"settings.security", "On rdma, Kerberos",
           [](Record& run) {
             run.sides[1].options += ",sec=krb5p";
             on_rdma(run).mount_options = "vers=4.2,rsize=65536,sec=krb5p";
           }},
          {"settings.untuned", "one connection", [](Record& run) { run.sides[0].connections = 1; }},
          {"traffic.shared", "of tcp during 1 trial", [](Record& run) { on_tcp(run).calls->foreign = 21; }},
          {"route.differs", "another route", [](Record& run) { on_tcp(run).server_usage->port_bytes = 499'999; }},
          {"route.loopback", "one host", [](Record& run) { run.client.address = "192.0.2.1"; }},
          {"route.loopback", "one host", [](Record& run) { run.hosts = {{"a", run.client}, {"b", *run.server}}; }},
          {"route.ipoib", "IPoIB", [](Record& run) { run.client.rdma->link_layer = "InfiniBand"; }},
          {"fabric.errors", "9 errors during 1 trial on rdma",
           [](Record& run) { on_rdma(run).server_usage->fabric_errors = 9; }},
          {"fabric.errors", "The server counted seq_err_naks_rcvd 9 on bnxt_re0 port 1.",
           [](Record& run) {
             on_rdma(run).server_usage->fabric_errors = 9;
             on_rdma(run).server_usage->fabric = {{"bnxt_re0/ports/1/hw_counters/seq_err_naks_rcvd", 9}};
           }},
          {"fabric.congested", "on rdma. The client counted tx_pause_ctrl_phy 7 on eth1. Pause frames that it sent",
           [](Record& run) { on_rdma(run).client_usage->fabric = {{"eth1/tx_pause_ctrl_phy", 7}}; }},
          {"fabric.unchecked", "client host's RDMA port (bnxt_en)",
           [](Record& run) { run.client.rdma->driver = "bnxt_en"; }},
          {"fabric.unchecked", "server's RDMA port (mlx5_core)",
           [](Record& run) { on_rdma(run).server_usage->fabric_errors.reset(); }},
          {"fabric.unchecked", "the RDMA port of b,",
           [](Record& run) {
             run.trials[2].shares[1].outcome.client_usage->fabric_errors.reset();
             run.trials[2].outcome.client_usage->fabric_errors.reset();
           }},
          {"fabric.unchecked", "the server's RDMA port is stuck",
           [](Record& run) { on_rdma(run).server_usage->has_stuck_counter = true; }},
          {"trial.stalled", "1 trial on tcp, a job completed nothing for up to 500 ms. The results",
           [](Record& run) { on_tcp(run).measured.longest_gap = 500ms; }},
          {"trial.stalled", "up to 8 s. The results include",
           [](Record& run) {
             on_rdma(run).measured.longest_gap = 8s;
             on_rdma(run).server_usage->ack_timeouts = 1;
           }},
          {"trial.stalled", "a lost packet may be the cause",
           [](Record& run) {
             on_rdma(run).measured.longest_gap = 2s;
             on_rdma(run).server_usage->ack_timeouts = 1;
           }},
          {"settings.not-granted", "the nfsordma on b is too old",
           [](Record& run) {
             run.sides[0].options += ",register=each";
             run.trials[2].shares[1].outcome.client = target::ClientKind::native;
           }},
          {"hosts.differ", "b has rsize=8192 and a has 65536",
           [](Record& run) { run.trials[2].shares[1].outcome.mount_options = "vers=4.2,rsize=8192,sec=krb5"; }},
          {"hosts.staggered", "In 1 trial", [](Record& run) { run.trials[2].shares[1].start_delay = 101ms; }},
          {"host.busy", "1.9 of the server's 64 CPUs", [](Record& run) { run.server_load = 0.03; }},
          {"depth.credits", "than the 64 that the server grants", [](Record& run) { on_rdma(run).calls->queued = 3s; }},
          {"ceiling.exceeded", "found for the port", [](Record& run) { run.server->port_rate = 700'000; }},
          {"server.async", "async", [](Record& run) { run.storage->is_async = true; }},
          {"server.memory", "tmpfs", [](Record& run) { run.storage->file_system = "tmpfs"; }},
          {"server.threads", "8 nfsd threads, and 90% of the work", [](Record& run) {
             run.storage->threads = 8;
             on_rdma(run).server_usage->nfsd_enqueued = 1000;
             on_rdma(run).server_usage->nfsd_woken = 100;
           }}};
}

TEST(RunRules, ACleanRunHasNoFinding) { EXPECT_EQ(encode(find_run_findings(clean_run())), Json::array()); }

TEST(RunRules, EachFaultRaisesItsFindingAlone) {
  for (const RuleCase& each : rule_cases()) {
    Record run = clean_run();
    each.spoil(run);
    const auto findings = find_run_findings(run);
    ASSERT_EQ(findings.size(), 1U) << each.id << ": " << encode(findings);
    EXPECT_EQ(findings[0].id, each.id);
    EXPECT_THAT(findings[0].summary, HasSubstr(each.says));
  }
}

TEST(RunRules, IpoibConcernsOnlyTcpOnThatPortBesideRdma) {
  const auto fires_after = [](const std::function<void(Record&)>& change) {
    Record run = clean_run();
    run.client.rdma->link_layer = "InfiniBand";
    run.trials.pop_back();
    change(run);
    return any_of(find_run_findings(run), [](const auto& each) { return each.id == "route.ipoib"; });
  };
  EXPECT_TRUE(fires_after([](Record& /*run*/) {}));
  EXPECT_FALSE(fires_after([](Record& run) { run.sides[0].transport = Transport::rdma; }));
  EXPECT_FALSE(fires_after([](Record& run) { run.sides[1].transport = Transport::tcp; }));
  EXPECT_FALSE(fires_after([](Record& run) { on_tcp(run).client_usage->port_bytes = 0; }));
}

TEST(RunRules, EachHasACaseAndIsInTheManual) {
  const std::string page = read_file(source_path("docs/reports.md"));
  for (const RunRule& rule : run_rules()) {
    EXPECT_TRUE(any_of(rule_cases(), [&](const RuleCase& each) { return each.id == rule.id; })) << rule.id;
    EXPECT_THAT(page, HasSubstr(fmt::format("| `{}` |", rule.id)));
  }
}

}  // namespace
}  // namespace nfsordma::analysis
