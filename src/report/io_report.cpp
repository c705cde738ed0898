#include <fmt/format.h>

#include "base/enum.h"
#include "base/text.h"
#include "report/describe.h"
#include "report/labels.h"

namespace nfsordma::report {
namespace {

Table values(const stats::Measurement& measured) {
  const stats::Percentiles latency = measured.latency();
  return {{{"Throughput", numeric},
           {"IOPS", numeric},
           {"p50", numeric},
           {"p99", numeric},
           {"p99.9", numeric},
           {"Max", numeric}},
          {{format_byte_rate(measured.bytes_per_second()), format_count(measured.ops_per_second()),
            format_duration(latency.p50), format_duration(latency.p99), format_duration(latency.p99_9),
            format_duration(latency.max)}}};
}

std::string work_done(const trial::IoResult& result) {
  const trial::TrialResult& outcome = result.outcome;
  std::string text = fmt::format(
      "Read {} and wrote {} in {}, through {}.", format_bytes(outcome.measured.bytes - outcome.bytes_written),
      format_bytes(outcome.bytes_written), format_duration(outcome.measured.elapsed), outcome.engine.name);
  text += outcome.bytes_written > 0 ? " The time includes bringing the writes to stable storage." : "";
  return text + (result.job.verify ? " Every block read or written was checked, and is intact." : "");
}

Paragraph verdict(const mount::Proof& proof) {
  if (proof.status == mount::ProofStatus::proved) {
    return {fmt::format(
        "Proved: the counters show these bytes on {} over {}, with no reconnect.{}",
        count_of(proof.connections.value_or(0), "connection"), proof.transport.value_or(""),
        proof.shared_with.empty() ? "" : " Also using it: the mount at " + join(proof.shared_with, ", ") + ".")};
  }
  return notice(why_unproved(proof));
}

// Empty if it is too little to matter. A few calls only renew the lease.
std::string other_load(const trial::TrialResult& outcome) {
  const trial::OtherLoad others = outcome.others.value_or(trial::OtherLoad{});
  const trial::RpcStats calls = outcome.calls.value_or(trial::RpcStats{});
  const auto percent = [](std::uint64_t part, std::uint64_t all) {
    return 100 * static_cast<double>(part) / static_cast<double>(std::max(part, all));
  };
  std::vector<std::string> parts;
  if (others.bytes > outcome.measured.bytes / 100) {
    parts.push_back(fmt::format("moved {}, which is {:.0f}% of this mount's data", format_bytes(others.bytes),
                                percent(others.bytes, others.bytes + outcome.measured.bytes)));
  }
  if (others.calls > 10 + calls.count / 100) {
    parts.push_back(fmt::format("made {}, which is {:.0f}% of the calls on its connections",
                                count_of(others.calls, parts.empty() ? "call" : "further call"),
                                percent(others.calls, calls.count + calls.foreign)));
  }
  if (parts.empty()) {
    return "";
  }
  return fmt::format(
      "During the test, other programs on this host {}. The results show only what was left for the test.",
      join(parts, ", and "));
}

void mind_software_rdma(Document& document, const mount::Proof& proof, const std::optional<host::HostFacts>& host) {
  if (proof.transport == name_of(Transport::rdma) && host && host->rdma && host->rdma->software) {
    document.add(software_rdma_notice(host->rdma->driver, host->emulated));
  }
}

Table operations_table(const std::vector<trial::OperationStats>& operations) {
  Table table{{{"Operation"},
               {"Calls", numeric},
               {"Resent", numeric},
               {"Sent", numeric},
               {"Received", numeric},
               {"Queued", numeric},
               {"RTT", numeric}}};
  for (const trial::OperationStats& each : operations) {
    const auto mean = [&](Duration sum) { return format_duration(sum / static_cast<std::int64_t>(each.calls)); };
    table.rows.push_back({each.name, std::to_string(each.calls), std::to_string(each.resent),
                          format_bytes(each.bytes_sent), format_bytes(each.bytes_received), mean(each.queued),
                          mean(each.round_trip)});
  }
  return table;
}

std::string traffic_of(const trial::WatchedCommand& watched) {
  const auto moved = [&](std::optional<std::uint64_t> bytes) {
    return format_bytes(bytes.value_or(0)) +
           (bytes > 0U ? fmt::format(" ({})", format_byte_rate(per_second(*bytes, watched.elapsed))) : "");
  };
  return fmt::format(
      "The mount read {} and wrote {}. Queued and RTT are means for one call. The counters include what other programs "
      "did on this mount.",
      moved(watched.proof.bytes_read), moved(watched.proof.bytes_written));
}

}  // namespace

Document describe_command(const trial::WatchedCommand& watched) {
  Document document{fmt::format("{} on {}: exit status {}, after {}", watched.command.front(), watched.mount,
                                watched.exit_status, format_duration(watched.elapsed))};
  mind_software_rdma(document, watched.proof, watched.host);
  if (!watched.operations.empty()) {
    document.add(operations_table(watched.operations));
    document.add(Paragraph{traffic_of(watched)});
  }
  document.add(Paragraph{fmt::format("The command used {} of CPU time, {} of it in the kernel.{}",
                                     format_duration(watched.user_time + watched.system_time),
                                     format_duration(watched.system_time),
                                     or_blank(watched.client_usage, [](const counters::HostUsage& usage) {
                                       return fmt::format(" The whole host used {}, which is {} of its CPUs.",
                                                          format_duration(usage.busy()), percent_text(usage.load()));
                                     }))});
  document.add(verdict(watched.proof));
  if (watched.client_usage && watched.client_usage->fabric_errors > 0U) {
    document.add(lossy_fabric_notice(*watched.client_usage->fabric_errors));
  }
  return document;
}

Document describe_io(const trial::IoResult& result) {
  const trial::TrialResult& outcome = result.outcome;
  Document document{fmt::format("{}: {}", result.target, result.job.title())};
  mind_software_rdma(document, outcome.proof, result.host);
  if (!outcome.is_void()) {
    document.add(values(outcome.measured));
    document.add(Paragraph{work_done(result)});
  }
  if (outcome.proof.transport || outcome.is_void()) {
    document.add(verdict(outcome.proof));
  }
  if (const std::string others = other_load(outcome); !others.empty()) {
    document.add(notice(others));
  }
  if (outcome.client_usage && outcome.client_usage->fabric_errors > 0U) {
    document.add(lossy_fabric_notice(*outcome.client_usage->fabric_errors));
  }
  if (const auto stall = outcome.measured.stall(); stall && !outcome.is_void()) {
    const bool is_rdma = outcome.proof.transport == name_of(Transport::rdma);
    document.add(stall_notice("A job", *stall,
                              is_rdma && outcome.client_usage ? outcome.client_usage->ack_timeouts : std::nullopt));
  }
  for (const std::string& note : outcome.engine.notes) {
    document.add(notice(note));
  }
  return document;
}

}  // namespace nfsordma::report
