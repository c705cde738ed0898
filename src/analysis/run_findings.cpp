#include <fmt/core.h>

#include "analysis/assessment.h"
#include "base/enum.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/mount_options.h"

namespace nfsordma::analysis {
namespace {

using RunFindings = std::vector<record::RunFinding>;
using host::MountOptions;

constexpr std::uint64_t default_credits = 64;
constexpr double busy_beforehand = 0.2;

std::vector<const trial::TrialResult*> proved_on(const Record& record, const Side& side,
                                                 std::optional<target::ClientKind> client = {}) {
  std::vector<const trial::TrialResult*> found;
  for (const Trial& trial : record.trials) {
    if (trial.side == side.name && trial.outcome.is_proved() &&
        client.value_or(trial.outcome.client) == trial.outcome.client) {
      found.push_back(&trial.outcome);
    }
  }
  return found;
}

std::string effective(const trial::TrialResult& outcome, const std::string& name) {
  const MountOptions options(outcome.mount_options.value_or(""));
  return name == "vers" ? options.version().value_or("")
                        : options.value(name).value_or(name == "xprtsec" ? "none" : "");
}

std::optional<std::string> asked(const Side& side, const std::string& name) {
  const MountOptions options(side.options);
  return name == "vers" ? options.version() : options.value(name);
}

void check_setting(const Record& record, target::ClientKind client, const Side& side, const std::string& name,
                   RunFindings& findings) {
  const Side& baseline = record.sides.front();
  const auto ours = proved_on(record, side, client);
  const auto theirs = proved_on(record, baseline, client);
  if (ours.empty()) {
    return;
  }
  const std::string got = effective(*ours.front(), name);
  if (name.ends_with("size") && parse_number(got) && parse_number(asked(side, name).value_or("")) > parse_number(got)) {
    add_once(findings, {"settings.not-granted",
                        fmt::format("{} asked for {}={}, and got {}.", side.name, name, *asked(side, name), got)});
  }
  if (theirs.empty()) {
    return;
  }
  const std::string other = effective(*theirs.front(), name);
  // A size is only an upper limit, so a side that names none and gets less was held back.
  const bool is_unasked =
      asked(side, name) == asked(baseline, name) ||
      (name.ends_with("size") && !asked(parse_number(got) < parse_number(other) ? side : baseline, name));
  if (got != other && is_unasked) {
    findings.push_back(
        {"settings.differ",
         fmt::format(
             "With the {} client, {} has {}={} and {} has {}={}. That was not asked for, and is part of the ratio.",
             name_of(client), side.name, name, got, baseline.name, name, other)});
  }
}

// The number of connections is not among them: a trial with another number than was asked for is void.
void check_settings(const Record& record, const Side& side, RunFindings& findings) {
  for (const target::ClientKind client : record.clients) {
    for (const char* name : {"vers", "rsize", "wsize", "sec", "xprtsec"}) {
      check_setting(record, client, side, name, findings);
    }
  }
  if (side.transport == Transport::rdma && any_of(proved_on(record, side), [](const auto* each) {
        return is_one_of(effective(*each, "sec"), {"krb5i", "krb5p"});
      })) {
    findings.push_back(
        {"settings.security",
         fmt::format("On {}, Kerberos integrity or privacy turns off RDMA's direct placement of data.", side.name)});
  }
}

void check_disturbances(const Record& record, const Side& side, RunFindings& findings) {
  std::size_t crowded = 0;
  std::size_t detoured = 0;
  std::size_t lossy = 0;
  std::uint64_t errors = 0;
  for (const trial::TrialResult* each : proved_on(record, side)) {
    const auto went_around = [&](const std::optional<counters::HostUsage>& usage) {
      return usage && usage->port_bytes && each->measured.bytes >= 256_KiB &&
             *usage->port_bytes < each->measured.bytes / 2;
    };
    const std::uint64_t own_errors = each->client_usage.value_or(counters::HostUsage{}).fabric_errors.value_or(0) +
                                     each->server_usage.value_or(counters::HostUsage{}).fabric_errors.value_or(0);
    // A few are the lease's.
    crowded += each->calls && each->calls->foreign > 10 + each->calls->count / 100 ? 1U : 0U;
    detoured += side.transport == Transport::tcp && (went_around(each->client_usage) || went_around(each->server_usage))
                    ? 1U
                    : 0U;
    lossy += own_errors > 0 ? 1U : 0U;
    errors += own_errors;
  }
  if (crowded > 0) {
    findings.push_back({"traffic.shared",
                        fmt::format("Another mount sent calls over the connections of {} during {}, and so slowed it.",
                                    side.name, count_of(crowded, "trial"))});
  }
  if (detoured > 0) {
    findings.push_back(
        {"route.differs", fmt::format("In {} on {}, the data did not pass the RDMA port's interface on both hosts. TCP "
                                      "took another route, so the sides differ in their path too.",
                                      count_of(detoured, "trial"), side.name)});
  }
  if (lossy > 0) {
    findings.push_back(
        {"fabric.errors", fmt::format("The RDMA ports lost or repeated {} during {} on {}. A fabric that "
                                      "drops packets slows RDMA far more than TCP.",
                                      count_of(errors, "packet"), count_of(lossy, "trial"), side.name)});
  }
}

void check_path(const Record& record, RunFindings& findings) {
  const auto is_server = [&](const host::HostFacts& client) {
    return client.address == record.address || (record.server && record.server->address == client.address);
  };
  if (is_server(record.client) ||
      any_of(record.hosts, [&](const record::LoadHost& each) { return is_server(each.facts); })) {
    findings.push_back(
        {"route.loopback", "The client and the server are one host, so they share its CPUs and no wire is crossed."});
  }
  if (record.client.rdma && record.client.rdma->link_layer == "InfiniBand") {
    findings.push_back(
        {"route.ipoib", "TCP runs over IPoIB here, which is slower than TCP on Ethernet of the same rate."});
  }
  if (const auto& rdma = record.client.rdma;
      rdma && rdma->link_layer == "Ethernet" && !is_one_of(rdma->driver, {"mlx5_core", "rxe", "siw"})) {
    findings.push_back(
        {"fabric.unchecked",
         fmt::format("The counters of {} are not known, so lost packets would have gone unseen.", rdma->driver)});
  }
  const bool has_rdma = any_of(record.sides, [](const Side& each) { return each.transport == Transport::rdma; });
  const bool has_tcp = any_of(record.sides, [](const Side& each) { return each.transport == Transport::tcp; });
  if (has_rdma && has_tcp &&
      all_of(record.sides,
             [](const Side& each) { return each.transport == Transport::rdma || each.connections == 1; }) &&
      !record.software_driver()) {
    findings.push_back(
        {"settings.untuned",
         "TCP has one connection, which flatters RDMA. The standard profile adds a side with nconnect."});
  }
}

void check_hosts(const Record& record, RunFindings& findings) {
  std::size_t staggered = 0;
  for (const Trial& trial : record.trials) {
    const auto is_late = [&](const record::Share& share) {
      return share.start_delay > trial.outcome.measured.elapsed / 10;
    };
    staggered += trial.outcome.is_proved() && any_of(trial.shares, is_late) ? 1U : 0U;
    for (const record::Share& share : trial.outcome.is_proved() ? trial.shares : std::vector<record::Share>()) {
      for (const char* name : {"rsize", "wsize", "sec"}) {
        if (const std::string got = effective(share.outcome, name); got != effective(trial.outcome, name)) {
          add_once(findings,
                   {"hosts.differ", fmt::format("On {}, {} has {}={} and {} has {}.", trial.side, share.host, name, got,
                                                trial.shares.front().host, effective(trial.outcome, name))});
        }
      }
    }
  }
  if (staggered > 0) {
    findings.push_back(
        {"hosts.staggered",
         fmt::format(
             "In {}, a host began more than a tenth of the time late, which lowers the total. Give a longer --time.",
             count_of(staggered, "trial"))});
  }
}

// Other work matters if it is a tenth of the lightest trial's, however small a share of a large host that is.
void check_other_work(const Record& record, const char* role, double load, unsigned cpu_count,
                      std::optional<counters::HostUsage> trial::TrialResult::*usage, RunFindings& findings) {
  const bool weighs = any_of(record.trials, [&](const Trial& each) {
    return each.outcome.*usage && load > (each.outcome.*usage)->load() / 10;
  });
  if (load > busy_beforehand || (weighs && load * cpu_count > busy_beforehand)) {
    findings.push_back(
        {"host.busy", fmt::format("Other work kept {:.1f} of the {}'s {} busy before the run. It slows the "
                                  "trials, and is counted in their cost.",
                                  load * cpu_count, role, count_of(cpu_count, "CPU"))});
  }
}

void check_server(const Record& record, RunFindings& findings) {
  std::uint64_t deepest = 0;
  for (const Workload& workload : record.workloads) {
    deepest = std::max(deepest, std::uint64_t{workload.job.depth} * workload.job.jobs);
  }
  if (deepest > default_credits && any_of(record.sides, [&](const Side& each) {
        return each.transport == Transport::rdma && deepest > default_credits * each.connections;
      })) {
    findings.push_back({"depth.credits", fmt::format("Up to {} requests are in flight, and Linux servers grant an RDMA "
                                                     "connection {} by default. The rest wait in the client's queue.",
                                                     deepest, default_credits)});
  }
  if (!record.storage) {
    return;
  }
  if (record.storage->is_async.value_or(false)) {
    findings.push_back(
        {"server.async",
         "The export is async, so the server calls a write stable before it is. The write results are of its memory."});
  }
  if (record.storage->is_memory()) {
    findings.push_back({"server.memory",
                        fmt::format("The export is on {}, so these results are of the network and NFS, and of no disk.",
                                    record.storage->file_system)});
  }
  if (const auto threads = record.storage->threads;
      threads && record.server && *threads < std::min<std::uint64_t>(deepest, record.server->cpu_count)) {
    findings.push_back(
        {"server.threads",
         fmt::format("The server has {} for {}, which can hold back both transports alike. Raise threads in nfs.conf.",
                     count_of(*threads, "nfsd thread"), count_of(record.server->cpu_count, "CPU"))});
  }
}

}  // namespace

std::vector<record::RunFinding> find_run_findings(const Record& record) {
  RunFindings findings;
  for (const Side& side : record.sides) {
    check_settings(record, side, findings);
    check_disturbances(record, side, findings);
  }
  check_path(record, findings);
  check_hosts(record, findings);
  check_other_work(record, "client", record.client_load.value_or(0), record.client.cpu_count,
                   &trial::TrialResult::client_usage, findings);
  check_other_work(record, "server", record.server_load.value_or(0), record.server ? record.server->cpu_count : 0,
                   &trial::TrialResult::server_usage, findings);
  check_server(record, findings);
  append(findings, record.host_findings);
  return findings;
}

}  // namespace nfsordma::analysis
