#include "analysis/scaling.h"

#include <fmt/format.h>

#include "base/ranges.h"

namespace nfsordma::analysis {
namespace {

using mount::ProofStatus;

// A sum is known only if every part is.
template <class Count>
void add_known(std::optional<Count>& sum, const std::optional<Count>& part) {
  if (sum && part) {
    *sum += *part;
  } else {
    sum.reset();
  }
}

// One void proof makes the total void, and otherwise one that is not proved makes it unknown.
void add_proof(mount::Proof& total, const mount::Proof& part) {
  if (part.status == ProofStatus::void_ || total.status == ProofStatus::proved) {
    total.status = part.status;
  }
  if (total.transport != part.transport) {
    total.transport.reset();
  }
  add_known(total.connections, part.connections);
  for (const auto count : {&mount::Proof::bytes_read, &mount::Proof::bytes_written, &mount::Proof::data_calls,
                           &mount::Proof::bytes_placed}) {
    add_known(total.*count, part.*count);
  }
}

void add_costs(trial::TrialResult& total, const trial::TrialResult& part) {
  const auto before = total.client_usage;
  add_known(total.client_usage, part.client_usage);
  if (before && part.client_usage) {
    for (const auto faults : counters::fault_counts) {
      (*total.client_usage).*faults = counters::faults_of((*before).*faults, (*part.client_usage).*faults);
    }
  }
  if (!total.calls || !part.calls) {
    total.calls.reset();
    return;
  }
  total.calls->count += part.calls->count;
  total.calls->foreign += part.calls->foreign;
  add_known(total.calls->queued, part.calls->queued);
  add_known(total.calls->round_trip, part.calls->round_trip);
}

void add_lines(std::vector<std::string>& all, const std::vector<std::string>& lines, const char* form,
               const std::string& host) {
  append(all, transformed(lines, [&](const auto& line) { return fmt::format(fmt::runtime(form), host, line); }));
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
  for (const record::LoadHost& host : record.hosts) {
    std::vector<double> bytes;
    std::vector<double> operations;
    std::vector<stats::Pair> pairs;
    for (const Trial* trial : trials) {
      if (const record::Share* share =
              first_of(trial->shares, [&](const record::Share& each) { return each.host == host.name; })) {
        // A host that moved nothing would have no logarithm.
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
  trial::TrialResult total{.client = first.client,
                           .engine = {first.engine.name},
                           .mount_options = first.mount_options,
                           .proof = first.proof};
  total.proof.reasons.clear();
  total.proof.shared_with.clear();
  total.calls = first.calls;
  total.client_usage = first.client_usage;
  for (const record::Share& share : std::span(shares).subspan(1)) {
    add_proof(total.proof, share.outcome.proof);
    add_costs(total, share.outcome);
  }
  for (const record::Share& share : shares) {
    const auto with_share = [&](stats::Measurement sum, stats::Measurement delayed) {
      delayed.elapsed += share.start_delay;
      sum.overlay(delayed);
      return sum;
    };
    total.measured = with_share(total.measured, share.outcome.measured);
    for (const auto direction : {&trial::TrialResult::reads, &trial::TrialResult::writes}) {
      if (share.outcome.*direction) {
        total.*direction = with_share((total.*direction).value_or(stats::Measurement{}), *(share.outcome.*direction));
      }
    }
    total.bytes_written += share.outcome.bytes_written;
    add_lines(total.proof.reasons, share.outcome.proof.reasons, "on {0}, {1}", share.host);
    add_lines(total.proof.shared_with, share.outcome.proof.shared_with, "{1} on {0}", share.host);
    add_lines(total.engine.notes, share.outcome.engine.notes, "On {0}: {1}", share.host);
  }
  if (server_before && server_after) {
    total.server_usage = server_after->since(*server_before, total.timed_share());
  }
  if (total.server_usage && total.server_usage->link_drops > 0U) {
    total.proof.status = ProofStatus::void_;
    total.proof.reasons.emplace_back("the server's link went down during the trial");
  }
  return total;
}

std::vector<Scaling> find_scaling(const Record& record) {
  std::vector<Scaling> all;
  for (const Cell& cell : cells_of(record)) {
    const Workload& whole = record.workload(cell.workload);
    if (record.hosts.empty() || whole.hosts != record.hosts.size()) {
      continue;
    }
    Scaling scaling{cell.workload, cell.client, cell.side};
    if (const auto trials = proved_trials(record, cell); !trials.empty()) {
      scaling.shares = shares_in(record, trials);
    }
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
