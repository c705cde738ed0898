#include "report/io_report.h"

#include <fmt/core.h>

#include "base/enum.h"
#include "base/text.h"
#include "report/caveats.h"

namespace nfsordma::report {
namespace {

Table values(const stats::Measurement& measured) {
  constexpr auto right = Table::Align::right;
  const stats::Percentiles latency = measured.latency();
  return {{{"Throughput", right}, {"IOPS", right}, {"p50", right}, {"p99", right}, {"p99.9", right}, {"Max", right}},
          {{format_byte_rate(measured.bytes_per_second()), format_count(measured.ops_per_second()),
            format_duration(latency.p50), format_duration(latency.p99), format_duration(latency.p99_9),
            format_duration(latency.max)}}};
}

std::string work_done(const trial::IoResult& result) {
  const trial::TrialResult& outcome = result.outcome;
  return fmt::format("Read {} and wrote {} in {}, through {}.{}{}",
                     format_bytes(outcome.measured.bytes - outcome.bytes_written), format_bytes(outcome.bytes_written),
                     format_duration(outcome.measured.elapsed), outcome.engine.name,
                     outcome.bytes_written > 0 ? " The time includes bringing the writes to stable storage." : "",
                     result.job.verify ? " Every block read or written was checked, and is intact." : "");
}

Paragraph verdict(const mount::Proof& proof) {
  if (proof.status == mount::ProofStatus::proved) {
    return {fmt::format(
        "Proved: the counters show these bytes on {} over {}, with no reconnect.{}",
        count_of(proof.connections.value_or(0), "connection"), proof.transport.value_or(""),
        proof.shared_with.empty() ? "" : " Also using it: the mount at " + join(proof.shared_with, ", ") + ".")};
  }
  const bool is_void = proof.status == mount::ProofStatus::void_;
  return {fmt::format("{}: {}.", is_void ? "Void" : "Not proved", join(proof.reasons, "; ")), Paragraph::Tone::notice};
}

}  // namespace

Document describe_io(const trial::IoResult& result) {
  const trial::TrialResult& outcome = result.outcome;
  Document document{fmt::format("{}: {}", result.target, result.job.title())};
  if (outcome.proof.transport == name_of(Transport::rdma) && result.host && result.host->rdma &&
      result.host->rdma->software) {
    document.blocks.emplace_back(software_rdma_notice(result.host->rdma->driver, result.host->emulated));
  }
  if (!outcome.is_void()) {
    document.blocks.emplace_back(values(outcome.measured));
    document.blocks.emplace_back(Paragraph{work_done(result)});
  }
  if (outcome.proof.transport || outcome.is_void()) {
    document.blocks.emplace_back(verdict(outcome.proof));
  }
  if (outcome.client_usage && outcome.client_usage->fabric_errors > 0U) {
    document.blocks.emplace_back(
        Paragraph{lossy_fabric_notice(*outcome.client_usage->fabric_errors), Paragraph::Tone::notice});
  }
  for (const std::string& note : outcome.engine.notes) {
    document.blocks.emplace_back(Paragraph{note, Paragraph::Tone::notice});
  }
  return document;
}

}  // namespace nfsordma::report
