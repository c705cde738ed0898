#include <fmt/core.h>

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

}  // namespace

Document describe_io(const trial::IoResult& result) {
  const trial::TrialResult& outcome = result.outcome;
  Document document{fmt::format("{}: {}", result.target, result.job.title())};
  if (outcome.proof.transport == name_of(Transport::rdma) && result.host && result.host->rdma &&
      result.host->rdma->software) {
    document.add(software_rdma_notice(result.host->rdma->driver, result.host->emulated));
  }
  if (!outcome.is_void()) {
    document.add(values(outcome.measured));
    document.add(Paragraph{work_done(result)});
  }
  if (outcome.proof.transport || outcome.is_void()) {
    document.add(verdict(outcome.proof));
  }
  if (outcome.client_usage && outcome.client_usage->fabric_errors > 0U) {
    document.add(lossy_fabric_notice(*outcome.client_usage->fabric_errors));
  }
  for (const std::string& note : outcome.engine.notes) {
    document.add(notice(note));
  }
  return document;
}

}  // namespace nfsordma::report
