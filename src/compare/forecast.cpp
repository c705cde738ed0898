#include "compare/forecast.h"

#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::compare {
namespace {

// Nothing is known of the storage before the run. This is one disk, or Gigabit Ethernet.
constexpr std::uint64_t assumed_rate = 100_MiB;

Duration time_to_move(std::uint64_t bytes, std::uint64_t rate = assumed_rate) {
  constexpr double longest_seconds = 1e8;  // Sums of these still fit a Duration.
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::min(static_cast<double>(bytes) / static_cast<double>(rate), longest_seconds)));
}

auto cell_of(const Turn& turn) { return std::tuple(turn.client, turn.workload, turn.side); }

}  // namespace

Forecast::Forecast(const Plan& plan, std::vector<Turn> round, Duration opening)
    : plan_(plan), round_(std::move(round)), opening_(opening) {}

Duration Forecast::planned(const Workload& workload) const {
  const workload::Job& job = workload.job;
  if (workload.is_metadata()) {
    return opening_ + 2 * (job.time + job.warmup);  // Small files are also made or removed off the clock.
  }
  // The warm-up and the timed part each end by draining their requests.
  return opening_ + job.time + job.warmup + 2 * time_to_move(job.block_size * job.depth * job.jobs);
}

Duration Forecast::corrected(const Workload& workload) const {
  return std::max(planned(workload) + beyond_plan_.time / std::max(beyond_plan_.trials, 1U), workload.job.time);
}

Duration Forecast::expected(const Turn& turn) const {
  if (const auto seen = by_cell_.find(cell_of(turn)); seen != by_cell_.end()) {
    return seen->second.time / seen->second.trials;
  }
  return corrected(plan_.workloads[turn.workload]);
}

// Each time, the raw link for each side, and then the server's storage.
Duration Forecast::ceilings_left(unsigned rounds) const {
  const auto largest = record::largest_workloads(plan_.workloads);
  if (plan_.link_tests.empty() || largest.empty()) {
    return 0s;
  }
  const link::Test& test = plan_.link_tests.front();
  const Duration each =
      ceilings_.trials > 0 ? ceilings_.time / ceilings_.trials
                           : (opening_ + test.time + test.warmup) * std::ssize(plan_.sides) + planned(*largest.front());
  const auto all = rounds * static_cast<unsigned>(largest.size());
  return each * (all - std::min(all, ceilings_.trials));
}

Duration Forecast::total() const {
  // The scratch directory and its files each take a mount.
  Duration time =
      2 * opening_ + time_to_move(plan_.total_space(), std::min(plan_.rate.value_or(assumed_rate), assumed_rate));
  for (const link::Test& test : plan_.link_tests) {
    time += opening_ + test.time + test.warmup;
  }
  return time + remaining(plan_.rounds);
}

bool Forecast::is_open_ended() const {
  return any_of(round_, [&](const Turn& turn) {
    return plan_.workloads[turn.workload].job.time == 0s && !by_cell_.contains(cell_of(turn));
  });
}

void Forecast::note(const Turn& turn, Duration took) {
  Observed& cell = by_cell_[cell_of(turn)];
  cell = {cell.trials + 1, cell.time + took};
  if (const Workload& workload = plan_.workloads[turn.workload]; workload.job.time > 0s) {
    beyond_plan_ = {beyond_plan_.trials + 1, beyond_plan_.time + took - planned(workload)};
  }
}

Duration Forecast::remaining(unsigned rounds) const {
  Duration time = opening_ + ceilings_left(rounds);  // Removing the files takes a mount.
  for (const Turn& turn : round_) {
    const auto seen = by_cell_.find(cell_of(turn));
    time += expected(turn) * (rounds - std::min(rounds, seen == by_cell_.end() ? 0 : seen->second.trials));
  }
  return time;
}

std::string rough_time(Duration span) {
  return span < 2min ? fmt::format("{} s", (span + 500ms) / 1s) : fmt::format("{} minutes", (span + 30s) / 1min);
}

std::string describe_needs(const Plan& plan, const Forecast& forecast, const std::string& target,
                           const std::optional<survey::StorageFacts>& storage) {
  std::string text = count_of(forecast.trials(), "trial") + " will load the server ";
  if (!plan.link_tests.empty()) {
    text = fmt::format("{} and {}", count_of(plan.link_tests.size(), "link test"), text);
  }
  text += plan.rate ? "with up to " + format_byte_rate(static_cast<double>(*plan.rate)) : "fully";
  text += forecast.is_open_ended() ? " for as long as the fio job takes" : " for about " + rough_time(forecast.total());
  text += plan.budget > forecast.total() ? ", and more rounds for up to " + rough_time(*plan.budget) : "";
  if (plan.existing_file) {
    return text + fmt::format(". They read {}, and write nothing.",
                              target + (target.ends_with('/') ? "" : "/") + *plan.existing_file);
  }
  text += fmt::format(", using {} in {}.", format_bytes(plan.total_space()), target);
  if (!storage || storage->is_memory()) {
    text += storage ? " That is tmpfs, and so the server's memory." : " If that is tmpfs, it is the server's memory.";
  }
  return text +
         (forecast.is_open_ended() ? "" : " The estimate includes laying out the files, and each trial revises it.") +
         (plan.hosts == 0 && !plan.rate ? " Short experiments may follow, to find what limits each side." : "");
}

}  // namespace nfsordma::compare
