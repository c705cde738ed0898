#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "host/facts.h"
#include "host/nfs.h"
#include "link/test.h"
#include "stats/paired.h"
#include "trial/trial.h"
#include "workload/job.h"

// run.json. Every later release must open it whole: add keys with `field.added`, and never rename or drop one.
namespace nfsordma::compare {

// One --mount.
struct Side {
  std::string name;
  std::string options;  // As the user gave them.
  Transport transport = Transport::tcp;
  std::optional<std::string> version;
  unsigned connections = 1;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("options", self.options);
    field("transport", self.transport);
    field("nfs_version", self.version);
    field("connections", self.connections);
  }
};

enum class Metric { bytes_per_second, ops_per_second, latency_p50, latency_p99 };
constexpr auto names(Metric /*unused*/) {
  return std::array{"bytes_per_second", "ops_per_second", "latency_p50_ns", "latency_p99_ns"};
}

struct Workload {
  std::string name;
  Metric metric = Metric::bytes_per_second;  // The one that it exists to measure.
  workload::Job job;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("metric", self.metric);
    field.inlined(self.job);
  }
};

struct Trial {
  unsigned round = 1;
  std::string workload;
  std::string side;
  trial::Outcome outcome;

  static void fields(auto& self, auto& field) {
    field("round", self.round);
    field("workload", self.workload);
    field("side", self.side);
    field.inlined(self.outcome);
  }
};

struct Comparison {
  std::string workload;
  trial::Client client = trial::Client::kernel;
  std::string side;
  std::string baseline;
  Metric metric = Metric::bytes_per_second;
  unsigned pairs = 0;
  double ratio = 0;
  std::optional<std::vector<double>> ci95;  // Low and high. A single pair has none.
  stats::Verdict verdict = stats::Verdict::unclear;

  static void fields(auto& self, auto& field) {
    field("workload", self.workload);
    field("client", self.client);
    field("side", self.side);
    field("baseline", self.baseline);
    field("metric", self.metric);
    field("pairs", self.pairs);
    field("ratio", self.ratio);
    field("ci95", self.ci95);
    field("verdict", self.verdict);
  }
};

// A client that could not be used on a side.
struct NotRun {
  trial::Client client = trial::Client::kernel;
  std::string side;
  std::string reason;

  static void fields(auto& self, auto& field) {
    field("client", self.client);
    field("side", self.side);
    field("reason", self.reason);
  }
};

struct LinkBaseline {
  std::vector<link::Result> results;
  std::optional<std::string> not_measured;  // Why some or all of it is missing.

  static void fields(auto& self, auto& field) {
    field("results", self.results);
    field("not_measured", self.not_measured);
  }
};

struct Record {
  std::string version;
  std::string started;
  std::vector<std::string> command;
  bool complete = false;
  ExportName target;
  Identity user;
  std::string profile;
  unsigned rounds = 0;
  host::HostFacts client;
  std::optional<host::HostFacts> server;
  std::vector<Side> sides;  // The first is the baseline.
  std::vector<trial::Client> clients;
  std::vector<NotRun> not_run;
  std::vector<Workload> workloads;
  std::vector<std::string> warnings;
  std::vector<Comparison> comparisons;
  LinkBaseline link;
  std::vector<Trial> trials;

  bool runs(trial::Client which, const std::string& side) const;
  std::size_t planned_trials() const;

  // 1 if any trial is void, 3 if trials ran and none could be proved.
  Exit exit_status() const;

  static void fields(auto& self, auto& field) {
    field("nfsordma_version", self.version);
    field("started", self.started);
    field("command", self.command);
    field("complete", self.complete);
    field("export", self.target);
    field("user", self.user);
    field("profile", self.profile);
    field("rounds", self.rounds);
    field("client_host", self.client);
    field("server_host", self.server);
    field("sides", self.sides);
    field("clients", self.clients);
    field.added("not_run", self.not_run);
    field("workloads", self.workloads);
    field("warnings", self.warnings);
    field("comparisons", self.comparisons);
    field("link", self.link);
    field("trials", self.trials);
  }
};

std::string to_json_text(const Record& record);
Record parse_record(std::string_view text);
Record load_record(const std::string& path);

}  // namespace nfsordma::compare
