#pragma once

#include "target/open_target.h"
#include "trial/trial.h"
#include "workload/run.h"

namespace nfsordma::trial {

// Reads the mount's counters and both hosts around the timed part of a trial, and makes an outcome of them.
class Meter {
 public:
  Meter(target::OpenTarget& opened, const Gauges& gauges) : opened_(opened), gauges_(gauges) { opened.await_quiet(); }

  void start();
  void restart_client_gauge() { before_.client = try_gauge(gauges_.client); }
  void stop();
  workload::Hooks hooks(Heartbeat& heartbeat);

  // For a client that keeps counters of its own, from zero.
  void replace_counters(const counters::MountCounters& counters);

  Outcome outcome(const workload::Tally& tally, mount::Claim claim, engine::Description engine) const;

 private:
  struct Reading {
    std::optional<counters::MountCounters> counters;
    std::optional<counters::Vitals> client;
    std::optional<counters::Vitals> server;
  };

  target::OpenTarget& opened_;
  const Gauges& gauges_;
  Reading before_;
  Reading after_;
  bool is_replaced_ = false;
};

}  // namespace nfsordma::trial
