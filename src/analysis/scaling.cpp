#include "analysis/scaling.h"

#include <fmt/core.h>

#include "base/ranges.h"

namespace nfsordma::analysis {
namespace {

using mount::ProofStatus;

template <class Count>
void add_known(std::optional<Count>& sum, const std::optional<Count>& part, bool is_first) {
  sum = is_first ? part : sum && part ? std::optional(*sum + *part) : std::nullopt;
}

void add_proof(mount::Proof& total, const record::Share& share, bool is_first) {
  const mount::Proof& proof = share.outcome.proof;
  if (is_first || proof.status == ProofStatus::void_ || total.status == ProofStatus::proved) {
    total.status = proof.status;
  }
  total.transport = is_first || total.transport == proof.transport ? proof.transport : std::nullopt;
  for (const std::string& reason : proof.reasons) {
    total.reasons.push_back(fmt::format("on {}, {}", share.host, reason));
  }
  for (const std::string& path : proof.shared_with) {
    total.shared_with.push_back(fmt::format("{} on {}", path, share.host));
  }
  add_known(total.connections, proof.connections, is_first);
  for (const auto count : {&mount::Proof::bytes_read, &mount::Proof::bytes_written, &mount::Proof::data_calls,
                           &mount::Proof::bytes_placed}) {
    add_known(total.*count, proof.*count, is_first);
  }
}

void add_costs(trial::TrialResult& total, const trial::TrialResult& part, bool is_first) {
  if (is_first || !part.calls || !total.calls) {
    total.calls = is_first ? part.calls : std::nullopt;
  } else {
    total.calls->count += part.calls->count;
    total.calls->foreign += part.calls->foreign;
    add_known(total.calls->queued, part.calls->queued, false);
    add_known(total.calls->round_trip, part.calls->round_trip, false);
  }
  if (is_first || !part.client_usage || !total.client_usage) {
    total.client_usage = is_first ? part.client_usage : std::nullopt;
  } else {
    *total.client_usage += *part.client_usage;
  }
}

std::vector<const Trial*> proved_trials(const Record& record, const Cell& cell) {
  std::vector<const Trial*> trials = trials_of(record, cell);
  std::erase_if(trials, [](const Trial* each) { return !each->outcome.is_proved(); });
  return trials;
}

double mean_of(const std::vector<double>& values) {
  return stats::geometric_mean(values).value_or(stats::Ratio{}).estimate;
}

GrowthStep step_of(const Record& record, const Cell& cell, const std::vector<const Trial*>& before) {
  const Summary summary = summarize(record, cell);
  GrowthStep step{record.workload(cell.workload).hosts, summary.bytes_per_second, summary.ops_per_second};
  std::vector<stats::Pair> pairs;
  for (const Trial* trial : proved_trials(record, cell)) {
    if (const auto* earlier = first_of(before, [&](const Trial* each) { return each->round == trial->round; })) {
      pairs.push_back({trial->outcome.measured.ops_per_second(), (*earlier)->outcome.measured.ops_per_second()});
    }
  }
  if (const auto gain = stats::paired_ratio(pairs)) {
    step.gain = gain->estimate;
    step.gain_ci95 = record::low_and_high(*gain);
  }
  step.server_load = summary.server.operations > 0 ? std::optional(summary.server.usage.load()) : std::nullopt;
  return step;
}

// Of the other hosts in that trial.
double median_beside(const Trial& trial, const record::Share& share) {
  std::vector<double> rates;
  for (const record::Share& other : trial.shares) {
    if (&other != &share) {
      rates.push_back(other.outcome.measured.ops_per_second());
    }
  }
  std::sort(rates.begin(), rates.end());
  return rates.empty() ? 0 : (rates[rates.size() / 2] + rates[(rates.size() - 1) / 2]) / 2;
}

std::vector<HostShare> shares_in(const Record& record, const std::vector<const Trial*>& trials) {
  std::vector<HostShare> shares;
  double sum = 0;
  for (const record::LoadHost& host : trials.empty() ? std::vector<record::LoadHost>() : record.hosts) {
    std::vector<double> bytes;
    std::vector<double> operations;
    std::vector<stats::Pair> pairs;
    for (const Trial* trial : trials) {
      if (const record::Share* share =
              first_of(trial->shares, [&](const record::Share& each) { return each.host == host.name; })) {
        // One that was starved outright has no logarithm.
        bytes.push_back(std::max(share->outcome.measured.bytes_per_second(), 1e-3));
        operations.push_back(std::max(share->outcome.measured.ops_per_second(), 1e-3));
        pairs.push_back({operations.back(), median_beside(*trial, *share)});
      }
    }
    const auto ratio = stats::paired_ratio(pairs);
    shares.push_back({host.name, mean_of(bytes), mean_of(operations), 0,
                      ratio && ratio->estimate < straggler_limit && ratio->ci95 && ratio->ci95->high < 1});
    sum += shares.back().ops_per_second;
  }
  for (HostShare& each : shares) {
    each.share = sum > 0 ? each.ops_per_second / sum : 0;
  }
  return shares;
}

}  // namespace

trial::TrialResult total_of(const std::vector<record::Share>& shares,
                            const std::optional<counters::HostUsage>& server_before,
                            const std::optional<counters::HostUsage>& server_after) {
  const trial::TrialResult& first = shares.at(0).outcome;
  trial::TrialResult total{.client = first.client, .engine = {first.engine.name}, .mount_options = first.mount_options};
  for (const record::Share& share : shares) {
    const bool is_first = &share == shares.data();
    stats::Measurement delayed = share.outcome.measured;
    delayed.elapsed += share.start_delay;
    total.measured.overlay(delayed);
    total.bytes_written += share.outcome.bytes_written;
    add_proof(total.proof, share, is_first);
    add_costs(total, share.outcome, is_first);
    for (const std::string& note : share.outcome.engine.notes) {
      total.engine.notes.push_back(fmt::format("On {}: {}", share.host, note));
    }
  }
  if (server_before && server_after) {
    total.server_usage = server_after->since(*server_before, total.timed_share());
  }
  if (total.server_usage && total.server_usage->link_drops > 0U) {
    total.proof.status = ProofStatus::void_;
    total.proof.reasons.emplace_back("the server's link went down during it");
  }
  return total;
}

std::vector<Scaling> find_scaling(const Record& record) {
  std::vector<Scaling> all;
  for (const Cell& cell : record.hosts.empty() ? std::vector<Cell>() : cells_of(record)) {
    const Workload& whole = record.workload(cell.workload);
    if (whole.hosts != record.hosts.size()) {
      continue;
    }
    Scaling scaling{cell.workload, cell.client, cell.side, {}, shares_in(record, proved_trials(record, cell))};
    std::vector<const Trial*> before;
    for (const Workload& workload : record.workloads) {
      const Cell fewer{workload.name, cell.client, cell.side};
      if (auto trials = proved_trials(record, fewer);
          workload.name_for_any_hosts() == whole.name_for_any_hosts() && !trials.empty()) {
        scaling.steps.push_back(step_of(record, fewer, before));
        before = std::move(trials);
      }
    }
    if (!scaling.steps.empty()) {
      all.push_back(std::move(scaling));
    }
  }
  return all;
}

}  // namespace nfsordma::analysis
