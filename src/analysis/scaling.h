#pragma once

#include "analysis/analysis.h"

// Of a run with --hosts: a trial's total, each host's share, and how the total grows.
namespace nfsordma::analysis {

// The time runs from the first host's start to the last one's end, so hosts that did not overlap cannot raise the rate.
// It is proved only if every share is.
trial::TrialResult total_of(const std::vector<record::Share>& shares,
                            const std::optional<counters::HostUsage>& server_before,
                            const std::optional<counters::HostUsage>& server_after);

struct GrowthStep {
  unsigned hosts = 0;
  double bytes_per_second = 0;
  double ops_per_second = 0;
  std::optional<double> gain;  // Over the step before, paired by round.
  std::optional<std::vector<double>> gain_ci95;
  std::optional<double> server_load;

  static void fields(auto& self, auto& field) {
    field("hosts", self.hosts);
    field("bytes_per_second", self.bytes_per_second);
    field("ops_per_second", self.ops_per_second);
    field("gain", self.gain);
    field("gain_ci95", self.gain_ci95);
    field("server_cpu_share", self.server_load);
  }
};

struct HostShare {
  std::string host;
  double bytes_per_second = 0;
  double ops_per_second = 0;
  double share = 0;
  bool is_straggler = false;

  static void fields(auto& self, auto& field) {
    field("host", self.host);
    field("bytes_per_second", self.bytes_per_second);
    field("ops_per_second", self.ops_per_second);
    field("share", self.share);
    field("straggler", self.is_straggler);
  }
};

// One workload through one client on one side, over the numbers of hosts that have a proved trial.
struct Scaling {
  std::string workload;  // With all hosts.
  target::ClientKind client = target::ClientKind::kernel;
  std::string side;
  std::vector<GrowthStep> steps;
  std::vector<HostShare> shares;  // With all hosts.

  static void fields(auto& self, auto& field) {
    field("workload", self.workload);
    field("client", self.client);
    field("side", self.side);
    field("steps", self.steps);
    field("shares", self.shares);
  }
};

// A straggler gets less than this of the other hosts' median, and less than they do beyond the noise.
inline constexpr double straggler_limit = 0.8;

std::vector<Scaling> find_scaling(const Record& record);

}  // namespace nfsordma::analysis
