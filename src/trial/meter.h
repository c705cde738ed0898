#pragma once

#include "fiojob/result.h"
#include "target/open_target.h"
#include "trial/trial.h"
#include "workload/run.h"

namespace nfsordma::trial {

// Reads the mount's counters and both hosts around the timed part of a trial, and makes an outcome of them.
class Meter {
 public:
  Meter(target::OpenTarget& opened, const UsageReaders& readers);

  void start();
  void restart_client_usage() { before_.client = try_read(readers_.client); }
  void stop();
  workload::Hooks hooks(Heartbeat& heartbeat);

  // For a client that keeps counters of its own, from zero.
  void replace_counters(const counters::MountCounters& counters);

  TrialResult outcome(const workload::Tally& tally, mount::Claim claim, engine::Description engine) const;
  TrialResult outcome(const fiojob::Result& result, bool is_direct) const;

 private:
  struct Reading {
    std::optional<counters::MountCounters> counters;
    std::optional<counters::HostUsage> client;
    std::optional<counters::HostUsage> server;
    std::optional<std::vector<counters::Process>> client_threads;
    std::optional<std::vector<counters::Process>> server_threads;
    Clock::time_point threads_time;
  };

  void read_threads(Reading& reading) const;
  std::optional<counters::CpuUse> cpu_use(std::optional<counters::HostUsage> Reading::* usage,
                                          std::optional<std::vector<counters::Process>> Reading::* threads) const;

  target::OpenTarget& opened_;
  const UsageReaders& readers_;
  Reading before_;
  Reading after_;
  bool is_replaced_ = false;
};

}  // namespace nfsordma::trial
