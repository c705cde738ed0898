#include "compare/plan.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/text.h"

namespace nfsordma::compare {
namespace {

using workload::Pattern;

struct Effort {
  unsigned rounds;  // Even, so that each side goes first equally often.
  Duration time;
  std::uint64_t size;
  unsigned most_jobs;
  Duration link_time;
};

// In the order of Profile.
constexpr std::array efforts{Effort{4, 1s, 64_MiB, 1, 1s}, Effort{6, 5s, 1_GiB, 4, 3s}, Effort{12, 10s, 8_GiB, 8, 10s}};

struct Shape {
  const char* name;
  Pattern pattern;
  std::uint64_t block_size;
  unsigned depth;
  Metric metric;
};

constexpr std::array shapes{
    Shape{"read-1m", Pattern::read, 1_MiB, 8, Metric::bytes_per_second},
    Shape{"write-1m", Pattern::write, 1_MiB, 8, Metric::bytes_per_second},
    Shape{"randread-4k", Pattern::randread, 4_KiB, 16, Metric::ops_per_second},
    Shape{"randwrite-4k", Pattern::randwrite, 4_KiB, 16, Metric::ops_per_second},
    Shape{"randread-4k-depth1", Pattern::randread, 4_KiB, 1, Metric::ops_per_second},
    Shape{"randwrite-4k-depth1", Pattern::randwrite, 4_KiB, 1, Metric::ops_per_second},
};

Duration warmup_for(Duration time) { return std::min<Duration>(time / 5, 2s); }

std::vector<PlannedSide> plan_sides(const Request& request) {
  const auto mounts = request.mounts.empty() ? std::vector<std::string>{"proto=tcp", "proto=rdma"} : request.mounts;
  const auto version = request.version ? mount::Spec::parse("vers=" + *request.version).version : std::nullopt;
  std::vector<PlannedSide> sides;
  for (auto text = mounts.begin(); text != mounts.end(); ++text) {
    mount::Spec spec = mount::Spec::parse(*text);
    spec.version = spec.version ? spec.version : version;
    // The same options twice measure the noise.
    const auto repeats = std::count(mounts.begin(), text, *text);
    sides.push_back({repeats == 0 ? *text : fmt::format("{} #{}", *text, repeats + 1), std::move(spec)});
  }
  return sides;
}

std::vector<trial::Client> plan_clients(const Request& request, const mount::Spec& baseline) {
  std::vector<trial::Client> clients;
  for (const trial::Client client : request.clients) {
    if (client == trial::Client::null) {
      throw bad_input("the null client has no transport to compare");
    }
    if (std::find(clients.begin(), clients.end(), client) == clients.end()) {
      clients.push_back(client);
    }
  }
  if (clients.empty()) {
    clients = {trial::Client::kernel, trial::Client::native};
    if (baseline.version == "3" && baseline.transport == Transport::tcp) {
      clients.push_back(trial::Client::libnfs);
    }
  }
  return clients;
}

std::vector<Workload> plan_workloads(const Request& request, const Plan& plan, Duration time) {
  const auto known = workload_names();
  for (const std::string& name : request.workloads) {
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      throw bad_input(fmt::format("there is no workload '{}'", name), "Choose from: " + join(known, ", "));
    }
  }
  std::vector<Workload> workloads;
  for (const Shape& shape : shapes) {
    if (request.workloads.empty() || std::count(request.workloads.begin(), request.workloads.end(), shape.name) > 0) {
      workloads.push_back({shape.name,
                           shape.metric,
                           {.pattern = shape.pattern,
                            .block_size = shape.block_size,
                            .depth = shape.depth,
                            .jobs = shape.depth == 1 ? 1 : plan.files,
                            .file_size = plan.file_size,
                            .time = time,
                            .warmup = warmup_for(time)}});
      workload::validate(workloads.back().job);
    }
  }
  return workloads;
}

// The server carries an NFS read with RDMA Write and an NFS write with RDMA Read, so it initiates both here.
// The first failure ends the list. So large messages, which a narrow hop stops, follow small ones, and TCP, which a
// firewall stops, comes last.
std::vector<link::Test> plan_link_tests(Duration time, bool rdma) {
  using enum link::Op;
  using enum link::End;
  std::vector<link::Test> tests;
  const auto add = [&](link::Mode mode, link::Op op, link::End initiator) {
    if (rdma || op == tcp) {
      tests.push_back(link::default_test(op, mode));
      tests.back().initiator = initiator;
      tests.back().time = time;
      tests.back().warmup = warmup_for(time);
    }
  };
  for (const link::Op op : {write, read, send}) {
    add(link::Mode::latency, op, client);
  }
  add(link::Mode::bandwidth, write, server);
  add(link::Mode::bandwidth, read, server);
  add(link::Mode::bandwidth, send, client);
  add(link::Mode::latency, tcp, client);
  add(link::Mode::bandwidth, tcp, server);
  add(link::Mode::bandwidth, tcp, client);
  return tests;
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> all(shapes.size());
  std::transform(shapes.begin(), shapes.end(), all.begin(), [](const Shape& shape) { return shape.name; });
  return all;
}

Plan make_plan(const Request& request, unsigned cpu_count) {
  const Effort& effort = efforts.at(static_cast<std::size_t>(request.profile));
  const Duration time = request.time.value_or(effort.time);
  Plan plan{.sides = plan_sides(request),

            .rounds = request.rounds.value_or(effort.rounds),
            .files = request.jobs.value_or(std::clamp(cpu_count, 1U, effort.most_jobs))};
  plan.file_size = request.size.value_or(effort.size) / plan.files / 4_KiB * 4_KiB;
  plan.clients = plan_clients(request, plan.sides.front().spec);
  plan.workloads = plan_workloads(request, plan, time);
  if (request.ssh) {
    const bool rdma = std::any_of(plan.sides.begin(), plan.sides.end(),
                                  [](const PlannedSide& side) { return side.spec.transport == Transport::rdma; });
    plan.link_tests = plan_link_tests(std::min(time, effort.link_time), rdma);
  }
  return plan;
}

std::vector<Turn> schedule(const Plan& plan) {
  std::vector<Turn> turns;
  for (unsigned round = 1; round <= plan.rounds; ++round) {
    for (std::size_t client = 0; client < plan.clients.size(); ++client) {
      for (std::size_t workload = 0; workload < plan.workloads.size(); ++workload) {
        for (std::size_t index = 0; index < plan.sides.size(); ++index) {
          turns.push_back({round, client, workload, round % 2 == 1 ? index : plan.sides.size() - 1 - index});
        }
      }
    }
  }
  return turns;
}

}  // namespace nfsordma::compare
