#pragma once

#include "base/progress.h"
#include "compare/workloads.h"
#include "remote/agent_client.h"

// Our results against perftest's and fio's, on the same hosts and mounts, in paired rounds.
namespace nfsordma::compare {

// How far two tools may differ and still agree.
inline constexpr double crosscheck_tolerance = 0.15;

enum class Agreement { agrees, differs, unclear };
constexpr auto names(Agreement /*unused*/) { return std::array{"agrees", "differs", "unclear"}; }

struct ToolComparison {
  std::string test;
  std::string peer;
  Metric metric = Metric::bytes_per_second;
  double ours = 0;  // Geometric means. A latency is in seconds.
  double theirs = 0;
  double ratio = 0;
  std::optional<std::vector<double>> ci95;
  Agreement agreement = Agreement::unclear;

  // Ours as the side, and the peer's as the baseline.
  void judge(const std::vector<stats::Pair>& pairs);

  static void fields(auto& self, auto& field) {
    const double scale = record::is_throughput(self.metric) ? 1 : 1e9;
    field("test", self.test);
    field("peer", self.peer);
    field("metric", self.metric);
    field.derived("our_figure", self.ours * scale);
    field.derived("peer_figure", self.theirs * scale);
    field("ratio", self.ratio);
    field("ci95", self.ci95);
    field("agreement", self.agreement);
  }
};

struct Crosscheck {
  std::string version;
  host::HostFacts client;
  host::HostFacts server;
  unsigned rounds = 0;
  std::vector<ToolComparison> comparisons;

  Exit exit_status() const;

  static void fields(auto& self, auto& field) {
    field("nfsordma_version", self.version);
    field("client_host", self.client);
    field("server_host", self.server);
    field("rounds", self.rounds);
    field("results", self.comparisons);
  }
};

struct CrosscheckRequest {
  ExportName export_name;
  remote::SshTarget ssh;
  unsigned rounds = 6;
  Duration time = 4s;
  std::uint64_t size = 1_GiB;
  target::Target target;
};

// After a fault it throws, and `result` keeps the comparisons that had ended.
void run_crosscheck(const CrosscheckRequest& request, const Observer& observer, Crosscheck& result);

}  // namespace nfsordma::compare
