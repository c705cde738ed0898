#include <fmt/format.h>

#include "analysis/assessment.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/mount_options.h"

namespace nfsordma::analysis {
namespace {

using host::MountOptions;
using trial::TrialResult;
using Summaries = std::vector<std::string>;

std::vector<const TrialResult*> proved_on(const Record& record, const Side& side,
                                          std::optional<target::ClientKind> client = {}) {
  std::vector<const TrialResult*> found;
  for (const Trial& trial : record.trials) {
    if (trial.side == side.name && trial.outcome.is_proved() && (!client || client == trial.outcome.client)) {
      found.push_back(&trial.outcome);
    }
  }
  return found;
}

std::optional<std::string> option_in(const std::string& options, const std::string& name) {
  return name == "vers" ? MountOptions(options).version() : MountOptions(options).value(name);
}

// As the kernel applied it. It lists xprtsec only with TLS.
std::string effective(const TrialResult& outcome, const std::string& name) {
  return option_in(outcome.mount_options.value_or(""), name).value_or(name == "xprtsec" ? "none" : "");
}

bool has_side(const Record& record, Transport transport) {
  return any_of(record.sides, [&](const Side& each) { return each.transport == transport; });
}

void check_granted_sizes(const Record& record, Summaries& out) {
  for (const Side& side : record.sides) {
    for (const char* name : {"rsize", "wsize"}) {
      const std::string asked = option_in(side.options, name).value_or("");
      for (const TrialResult* outcome : proved_on(record, side)) {
        if (const auto got = parse_number(effective(*outcome, name)); got && parse_number(asked) > got) {
          add_once(out, fmt::format("{} asked for {}={}, and got {}.", side.name, name, asked, *got));
        }
      }
    }
  }
}

// The native client of an earlier release on a client host takes no notice of the option.
void check_registration(const Record& record, Summaries& out) {
  for (const Trial& trial : record.trials) {
    const Side* side = find_named(record.sides, trial.side);
    for (const record::Share& share : trial.shares) {
      if (side != nullptr && option_in(side->options, "register") == "each" && share.outcome.is_proved() &&
          share.outcome.client == target::ClientKind::native && effective(share.outcome, "register") != "each") {
        add_once(out, fmt::format("{} asked for register=each, which the nfsordma on {} is too old for.", side->name,
                                  share.host));
      }
    }
  }
}

void check_granted(const Record& record, Summaries& out) {
  check_granted_sizes(record, out);
  check_registration(record, out);
}

// The number of connections is not among them: a trial with another number than was asked for is void.
void check_same_settings(const Record& record, const Side& side, target::ClientKind client, Summaries& out) {
  const Side& baseline = record.sides.front();
  const auto ours = proved_on(record, side, client);
  const auto theirs = proved_on(record, baseline, client);
  if (ours.empty() || theirs.empty()) {
    return;
  }
  for (const std::string name : {"vers", "rsize", "wsize", "sec", "xprtsec"}) {
    const std::string got = effective(*ours.front(), name);
    const std::string other = effective(*theirs.front(), name);
    // A size is only an upper limit, so a side that names none and gets less was held back.
    const Side& smaller = parse_number(got) < parse_number(other) ? side : baseline;
    const bool is_unasked = option_in(side.options, name) == option_in(baseline.options, name) ||
                            (name.ends_with("size") && !option_in(smaller.options, name));
    if (got != other && is_unasked) {
      out.push_back(
          fmt::format("With the {0} client, {1} has {2}={3} and {4} has {2}={5}. You did not ask for this difference, "
                      "and the ratio includes its effect.",
                      name_of(client), side.name, name, got, baseline.name, other));
    }
  }
}

void check_settings(const Record& record, Summaries& out) {
  for (const Side& side : record.sides) {
    for (const target::ClientKind client : record.clients) {
      check_same_settings(record, side, client, out);
    }
  }
}

void check_security(const Record& record, Summaries& out) {
  const auto is_wrapped = [](const TrialResult* each) {
    return is_one_of(effective(*each, "sec"), {"krb5i", "krb5p"});
  };
  for (const Side& side : record.sides) {
    if (side.transport == Transport::rdma && any_of(proved_on(record, side), is_wrapped)) {
      out.push_back(
          fmt::format("On {}, Kerberos integrity or privacy turns off RDMA's direct placement of data.", side.name));
    }
  }
}

// More connections are of no use to a lone request, or where something that they share is full.
void check_tuning(const Record& record, Summaries& out) {
  const auto is_tuned = [](const Side& each) { return each.transport == Transport::tcp && each.connections > 1; };
  const auto could_gain = [](const Ladder& each) {
    using enum Bottleneck;
    return each.evidence.transport == Transport::tcp && each.evidence.connections == 1 && each.evidence.requests >= 2 &&
           !contains(std::array{port, pcie, storage, server_threads, server_cpu, client_cpu},
                     each.diagnosis.bottleneck);
  };
  if (has_side(record, Transport::rdma) && !any_of(record.sides, is_tuned) && !record.software_driver() &&
      any_of(build_ladders(record), could_gain)) {
    out.emplace_back("TCP has one connection, which can flatter RDMA. To give each its best, add sides with nconnect.");
  }
}

void check_shared_traffic(const Record& record, Summaries& out) {
  // A few foreign calls only renew the lease.
  const auto is_crowded = [](const TrialResult* each) {
    return each->calls && each->calls->foreign > 10 + each->calls->count / 100;
  };
  for (const Side& side : record.sides) {
    if (const std::size_t trials = count_if(proved_on(record, side), is_crowded); trials > 0) {
      out.push_back(
          fmt::format("Another mount sent calls over the connections of {} during {}, which slowed that side.",
                      side.name, count_of(trials, "trial")));
    }
  }
}

// A smaller trial could be lost in the interface's other traffic.
bool went_around(const TrialResult* outcome) {
  return outcome->measured.bytes >= 256_KiB &&
         any_of(std::array{outcome->client_usage, outcome->server_usage}, [&](const auto& usage) {
           return usage && usage->port_bytes && *usage->port_bytes < outcome->measured.bytes / 2;
         });
}

void check_route(const Record& record, Summaries& out) {
  for (const Side& side : record.sides) {
    if (const std::size_t trials = count_if(proved_on(record, side), went_around);
        trials > 0 && side.transport == Transport::tcp) {
      out.push_back(
          fmt::format("In {} on {}, the data did not pass the RDMA port's interface on both hosts. TCP took another "
                      "route, so the sides differ in their path too.",
                      count_of(trials, "trial"), side.name));
    }
  }
}

void check_loopback(const Record& record, Summaries& out) {
  const auto is_server = [&](const host::HostFacts& client) {
    return client.address == record.address || (record.server && record.server->address == client.address);
  };
  if (is_server(record.client) || any_of(record.hosts, [&](const auto& each) { return is_server(each.facts); })) {
    out.emplace_back("The client and the server are one host, so they share its CPUs and no wire is crossed.");
  }
}

void check_ipoib(const Record& record, Summaries& out) {
  const auto is_tcp_on_the_port = [&](const Side& side) {
    return side.transport == Transport::tcp && !all_of(proved_on(record, side), went_around);
  };
  if (record.client.rdma && record.client.rdma->link_layer == "InfiniBand" && has_side(record, Transport::rdma) &&
      any_of(record.sides, is_tcp_on_the_port)) {
    out.emplace_back("TCP runs over IPoIB here, which is slower than TCP on Ethernet of the same rate.");
  }
}

counters::HostUsage usage_of_both(const TrialResult& outcome) {
  counters::HostUsage both = outcome.client_usage.value_or(counters::HostUsage{});
  return both += outcome.server_usage.value_or(counters::HostUsage{});
}

// Of the counters with one of these signs, a sentence for each host on which any rose.
std::vector<std::string> describe_rises(const Record& record, const Side& side,
                                        const std::vector<counters::Sign>& signs) {
  std::vector<std::string> sentences;
  for (const auto& [role, usage] :
       {std::pair{"client", &TrialResult::client_usage}, {"server", &TrialResult::server_usage}}) {
    counters::FabricCounts rise;
    for (const TrialResult* each : proved_on(record, side)) {
      counters::add_counts(rise, (each->*usage).value_or(counters::HostUsage{}).fabric);
    }
    std::erase_if(rise, [&](const auto& each) {
      return !any_of(signs, [&](counters::Sign sign) { return counters::shows(each.first, sign); });
    });
    if (!rise.empty()) {
      sentences.push_back(describe_fabric(role, rise));
    }
  }
  return sentences;
}

void check_congestion(const Record& record, Summaries& out) {
  using enum counters::Sign;
  for (const Side& side : record.sides) {
    if (const auto rises = describe_rises(record, side, {pause_received, pause_sent, congestion}); !rises.empty()) {
      out.push_back(fmt::format("The fabric pushed back during the trials on {}. {}", side.name, join(rises, " ")));
    }
  }
}

// One lost packet can raise several counters, on both hosts. So their sum is no number of packets.
void check_lost_packets(const Record& record, Summaries& out) {
  for (const Side& side : record.sides) {
    std::size_t trials = 0;
    std::uint64_t errors = 0;
    for (const TrialResult* each : proved_on(record, side)) {
      if (const counters::Count counted = usage_of_both(*each).fabric_errors; counted > 0U) {
        ++trials;
        errors += *counted;
      }
    }
    if (trials > 0) {
      using enum counters::Sign;
      auto sentences = describe_rises(record, side, {loss, timeout, cable});
      sentences.emplace_back("A fabric that drops packets slows RDMA far more than TCP.");
      out.push_back(fmt::format("The RDMA ports counted {} during {} on {}, such as lost or repeated packets. {}",
                                count_of(errors, "error"), count_of(trials, "trial"), side.name, join(sentences, " ")));
    }
  }
}

void check_stalls(const Record& record, Summaries& out) {
  for (const Side& side : record.sides) {
    std::size_t trials = 0;
    Duration longest{};
    counters::Count timeouts;
    for (const TrialResult* each : proved_on(record, side)) {
      if (const auto stall = each->measured.stall()) {
        ++trials;
        if (*stall > longest) {
          longest = *stall;
          timeouts = side.transport == Transport::rdma ? usage_of_both(*each).ack_timeouts : std::nullopt;
        }
      }
    }
    if (trials > 0) {
      out.push_back(fmt::format("During {} on {}, a job completed nothing for up to {}. {}", count_of(trials, "trial"),
                                side.name, format_duration(longest), cost_of_stall(longest, timeouts)));
    }
  }
}

bool lacks_loss_counters(const std::optional<counters::HostUsage>& usage) { return usage && !usage->fabric_errors; }

// On Ethernet, only the driver's own counters show loss. SoftiWARP's packets are TCP's, and it has no counters.
void check_loss_counters(const Record& record, Summaries& out) {
  for (const auto& [role, facts, usage] :
       {std::tuple{"client host", record.client, &TrialResult::client_usage},
        {"server", record.server.value_or(host::HostFacts{}), &TrialResult::server_usage}}) {
    const bool are_absent = any_of(record.trials, [usage = usage](const Trial& each) {
      const bool is_sum_of_hosts = !each.shares.empty() && usage == &TrialResult::client_usage;
      return !is_sum_of_hosts && lacks_loss_counters(each.outcome.*usage);
    });
    const bool is_stuck = any_of(record.trials, [usage = usage](const Trial& each) {
      return (each.outcome.*usage).value_or(counters::HostUsage{}).has_stuck_counter;
    });
    // The first release read only mlx5's, and saved 0 for the others.
    const bool has_drivers = any_of(record.trials, [usage = usage](const Trial& each) {
      return (each.outcome.*usage).value_or(counters::HostUsage{}).has_driver_counters;
    });
    if (is_stuck) {
      out.push_back(
          fmt::format("An error counter of the {}'s RDMA port is stuck at its maximum, so nfsordma would not see it "
                      "rise. On InfiniBand, `perfquery -R` resets it.",
                      role));
    } else if (const auto& rdma = facts.rdma;
               rdma && !rdma->software &&
               (are_absent || (rdma->link_layer == "Ethernet" && rdma->driver != "mlx5_core" && !has_drivers))) {
      out.push_back(fmt::format(
          "nfsordma cannot read the loss counters of the {}'s RDMA port ({}), so it would not see lost packets.", role,
          rdma->driver));
    }
  }
  for (const Trial& trial : record.trials) {
    for (const record::Share& share : trial.shares) {
      if (record.client.rdma && !record.client.rdma->software && lacks_loss_counters(share.outcome.client_usage)) {
        add_once(out,
                 fmt::format(
                     "nfsordma cannot read the loss counters of the RDMA port of {}, so it would not see lost packets.",
                     share.host));
      }
    }
  }
}

void check_same_hosts(const Record& record, Summaries& out) {
  for (const Trial& trial : record.trials) {
    for (const record::Share& share : trial.shares) {
      for (const char* name : {"rsize", "wsize", "sec"}) {
        const std::string got = effective(share.outcome, name);
        if (const std::string first = effective(trial.outcome, name); trial.outcome.is_proved() && got != first) {
          add_once(out, fmt::format("On {}, {} has {}={} and {} has {}.", trial.side, share.host, name, got,
                                    trial.shares.front().host, first));
        }
      }
    }
  }
}

void check_start_times(const Record& record, Summaries& out) {
  const std::size_t staggered = count_if(record.trials, [](const Trial& trial) {
    const auto is_late = [&](const auto& share) { return share.start_delay > trial.outcome.measured.elapsed / 10; };
    return trial.outcome.is_proved() && any_of(trial.shares, is_late);
  });
  if (staggered > 0) {
    out.push_back(fmt::format(
        "In {}, a host began more than a tenth of the time late, which lowers the total. Give a longer --time.",
        count_of(staggered, "trial")));
  }
}

// Other work matters if it is a tenth of the lightest trial's, however small a share of a large host that is.
void check_other_work(const Record& record, Summaries& out) {
  constexpr double busy = 0.2;
  for (const auto& [role, load, cpus, usage, programs] :
       {std::tuple{"client", record.client_load.value_or(0), record.client.cpu_count, &TrialResult::client_usage,
                   record.client_programs},
        {"server", record.server_load.value_or(0), record.server ? record.server->cpu_count : 0,
         &TrialResult::server_usage, record.server_programs}}) {
    const bool weighs = any_of(record.trials, [load = load, usage = usage](const Trial& each) {
      return each.outcome.*usage && load > (each.outcome.*usage)->load() / 10;
    });
    if (load > busy || (weighs && load * cpus > busy)) {
      const auto names = transformed(programs, [](const counters::BusyProgram& each) {
        return fmt::format("{} (process {})", each.name, each.process);
      });
      out.push_back(
          fmt::format("Other work kept {:.1f} of the {}'s {} busy before the run{}. That work slows the trials, and "
                      "counts in their CPU time.",
                      load * cpus, role, count_of(cpus, "CPU"), names.empty() ? "" : ": " + join(names, ", ")));
    }
  }
}

void check_credits(const Record& record, Summaries& out) {
  const std::vector<Ladder> ladders = build_ladders(record);
  if (const Ladder* found = first_of(ladders, [](const Ladder& each) { return lacks_credits(each.evidence); })) {
    out.push_back(
        fmt::format("{} on {} makes more calls at a time than the {} that the server grants an RDMA connection. The "
                    "rest wait in the "
                    "client, and that counts in the latency.",
                    found->workload, found->side, *found->evidence.credits));
  }
}

void check_ceilings(const Record& record, Summaries& out) {
  std::vector<Rung> told;
  for (const Ladder& ladder : build_ladders(record)) {
    for (const LadderStep& step : ladder.steps) {
      if (step.has_failed && !contains(told, step.rung)) {
        told.push_back(step.rung);
        out.push_back(fmt::format(
            "{} on {} got {}, which is more than the {} found for the {}. That measurement has failed, and is not "
            "used.",
            ladder.workload, ladder.side, format_byte_rate(ladder.evidence.bytes_per_second),
            format_byte_rate(step.bytes_per_second), step.rung == Rung::pcie ? "PCIe link" : name_of(step.rung)));
      }
    }
  }
}

void check_async(const Record& record, Summaries& out) {
  if (record.storage && record.storage->is_async == true) {
    out.emplace_back("The export is async, so the write results measure the server's memory, not its disks.");
  }
}

void check_memory(const Record& record, Summaries& out) {
  if (record.storage && record.storage->is_memory()) {
    out.push_back(fmt::format("The export is on {}, so these results measure the network and NFS, and no disk.",
                              record.storage->file_system));
  }
}

// Threads are also all taken behind a full link, disk or CPU. More of them would not help there.
void check_threads(const Record& record, Summaries& out) {
  const std::vector<Ladder> ladders = build_ladders(record);
  if (const Ladder* found = first_of(ladders, [](const Ladder& each) {
        return lacks_threads(each.evidence) &&
               contains(std::array{Bottleneck::server_threads, Bottleneck::unknown}, each.diagnosis.bottleneck);
      })) {
    out.push_back(
        fmt::format("The server has {}, and {} of the work of {} on {} found none idle. Raise threads in nfs.conf.",
                    count_of(*found->evidence.threads, "nfsd thread"), percent_text(*found->evidence.no_idle_thread),
                    found->workload, found->side));
  }
}

}  // namespace

// A timeout lasts up to 2.1 s. The counters are the port's, so they can be of another connection, or another moment.
std::string describe_fabric(const std::string& role, const counters::FabricCounts& rise) {
  using counters::Sign;
  std::string text = fmt::format("The {} counted {}.", role, counters::describe_counts(rise));
  for (const auto& [sign, meaning] :
       {std::pair{Sign::pause_received, " Pause frames that it received mean that the switch held it back."},
        {Sign::pause_sent, " Pause frames that it sent mean that it could not take packets as fast as they came."},
        {Sign::congestion,
         " ECN marks and CNPs mean that a switch's queue filled, and that the sender slowed down."}}) {
    text += counters::total_of(rise, sign) > 0U ? meaning : "";
  }
  return text;
}

std::string cost_of_stall(Duration stall, counters::Count ack_timeouts) {
  const bool is_explained = ack_timeouts >= static_cast<std::uint64_t>(stall / 2500ms) + 1;
  return fmt::format("{}The results include that time.",
                     is_explained ? "The RDMA ports counted a timeout, so a lost packet may be the cause. " : "");
}

std::vector<RunRule> run_rules() {
  return {{"settings.not-granted", check_granted},  {"settings.differ", check_settings},
          {"settings.security", check_security},    {"settings.untuned", check_tuning},
          {"traffic.shared", check_shared_traffic}, {"route.differs", check_route},
          {"route.loopback", check_loopback},       {"route.ipoib", check_ipoib},
          {"fabric.errors", check_lost_packets},    {"fabric.unchecked", check_loss_counters},
          {"trial.stalled", check_stalls},          {"hosts.differ", check_same_hosts},
          {"hosts.staggered", check_start_times},   {"host.busy", check_other_work},
          {"depth.credits", check_credits},         {"server.async", check_async},
          {"server.memory", check_memory},          {"server.threads", check_threads},
          {"ceiling.exceeded", check_ceilings},     {"fabric.congested", check_congestion}};
}

std::vector<record::RunFinding> find_run_findings(const Record& record) {
  std::vector<record::RunFinding> findings;
  for (const RunRule& rule : run_rules()) {
    Summaries summaries;
    rule.check(record, summaries);
    for (const std::string& summary : summaries) {
      findings.push_back({rule.id, summary});
    }
  }
  append(findings, record.host_findings);
  return findings;
}

}  // namespace nfsordma::analysis
