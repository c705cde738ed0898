#include "trial/meter.h"

#include <fmt/format.h>

namespace nfsordma::trial {
namespace {

std::optional<counters::HostUsage> between(const std::optional<counters::HostUsage>& before,
                                           const std::optional<counters::HostUsage>& after, double share) {
  return before && after ? std::optional(after->since(*before, share)) : std::nullopt;
}

std::uint64_t send_queue_of(const counters::MountCounters& mount) {
  std::uint64_t sum = 0;
  for (const counters::ConnectionCounters& connection : mount.connections) {
    sum += connection.send_queue;
  }
  return sum;
}

RpcStats calls_between(const counters::MountCounters& before, const counters::MountCounters& after, bool is_timed,
                       double share) {
  const auto rise = [&](std::uint64_t from, std::uint64_t to) {
    return static_cast<std::uint64_t>(static_cast<double>(to - std::min(from, to)) * share);
  };
  const counters::OperationCounters from = before.all_operations();
  const counters::OperationCounters to = after.all_operations();
  RpcStats calls{rise(from.calls, to.calls)};
  if (is_timed) {
    const std::uint64_t sent = rise(before.calls_on_connections(), after.calls_on_connections());
    calls.foreign = sent - std::min(sent, calls.count);
    calls.queued = std::chrono::milliseconds(rise(from.queue_ms, to.queue_ms));
    calls.round_trip = std::chrono::milliseconds(rise(from.round_trip_ms, to.round_trip_ms));
    calls.send_queue = static_cast<double>(rise(send_queue_of(before), send_queue_of(after))) /
                       static_cast<double>(std::max<std::uint64_t>(sent, 1));
  }
  return calls;
}

OtherLoad other_load(const counters::MountCounters& before, const counters::MountCounters& after,
                     const mount::Claim& claim, const RpcStats& calls) {
  const auto beyond = [](std::uint64_t count, std::uint64_t ours) { return count - std::min(count, ours); };
  const std::uint64_t ours = claim.bytes_read + claim.bytes_written;
  // Read-ahead moves more than we asked for, and others may ask for more than moves. What both show is not ours.
  const std::uint64_t moved = beyond(after.bytes_read + after.bytes_written, before.bytes_read + before.bytes_written);
  const std::uint64_t asked = beyond(after.bytes_asked, before.bytes_asked);
  OtherLoad load{beyond(claim.direct ? moved : std::min(moved, asked), ours), calls.count};
  for (const char* name : {"READ", "READ_PLUS", "WRITE", "COMMIT"}) {
    load.calls = beyond(load.calls, beyond(after.operation(name).calls, before.operation(name).calls));
  }
  load.calls += calls.foreign;
  return load;
}

mount::Proof without_counters(const target::Target& target) {
  if (target.expected || target.source) {
    return {.status = mount::ProofStatus::void_, .reasons = {"it did not run on NFS"}};
  }
  return {.status = mount::ProofStatus::unknown, .reasons = {"this is not NFS, so there is no transport to prove"}};
}

// TCP rides out a lost link with no reconnect, and only the result would show it.
void mind_disturbances(TrialResult& outcome) {
  for (const auto& [end, usage] : {std::pair{"client", outcome.client_usage}, {"server", outcome.server_usage}}) {
    if (usage && usage->link_drops > 0U) {
      outcome.proof.status = mount::ProofStatus::void_;
      outcome.proof.reasons.push_back(fmt::format("the {}'s link went down during the trial", end));
    }
  }
  if (const stats::Percentiles latency = outcome.measured.latency();
      latency.max > 3s && latency.max > 100 * latency.p50 && !outcome.measured.stall()) {
    outcome.engine.notes.emplace_back(
        "A request took more than 3 s, and over 100 times the median. The path or the storage stalled, and the results "
        "include that.");
  }
}

}  // namespace

// Reading the threads takes a while. After the warm-up, that pause would undo it.
Meter::Meter(target::OpenTarget& opened, const UsageReaders& readers) : opened_(opened), readers_(readers) {
  opened.await_quiet();
  read_threads(before_);
}

void Meter::read_threads(Reading& reading) const {
  reading.client_threads = try_read(readers_.client_threads);
  reading.server_threads = try_read(readers_.server_threads);
  reading.threads_time = Clock::now();
}

// The server is asked before the client's usage is read, and after it at the end. So the wait for its answer does not
// count in the client's time.
void Meter::start() {
  before_.counters = opened_.counters();
  before_.server = try_read(readers_.server);
  before_.client = try_read(readers_.client);
}

void Meter::stop() {
  after_.client = try_read(readers_.client);
  after_.server = before_.server ? try_read(readers_.server) : std::nullopt;
  after_.counters = opened_.counters();
  read_threads(after_);
}

std::optional<counters::CpuUse> Meter::cpu_use(std::optional<counters::HostUsage> Reading::* usage,
                                               std::optional<std::vector<counters::Process>> Reading::* threads) const {
  if (!(before_.*usage) || !(after_.*usage) || !(before_.*threads) || !(after_.*threads)) {
    return std::nullopt;
  }
  return counters::find_cpu_use((before_.*usage)->cpus, (after_.*usage)->cpus,
                                counters::used_since(*(before_.*threads), *(after_.*threads)),
                                after_.threads_time - before_.threads_time);
}

workload::Hooks Meter::hooks(Heartbeat& heartbeat) {
  return {[&heartbeat](double done) { heartbeat.advance(done); }, [this] { start(); }, [this] { stop(); }};
}

void Meter::replace_counters(const counters::MountCounters& counters) {
  after_.counters = counters;
  before_.counters = {.connections = counters.connections};
  for (counters::ConnectionCounters& connection : before_.counters->connections) {
    connection = {connection.protocol};
  }
  is_replaced_ = true;
}

TrialResult Meter::outcome(const workload::Tally& tally, mount::Claim claim, engine::Description engine) const {
  claim.bytes_read = tally.bytes_read();
  claim.bytes_written = tally.bytes_written;
  TrialResult outcome{.client = opened_.target().client,
                      .engine = std::move(engine),
                      .bytes_written = tally.bytes_written,
                      .measured = tally.measured,
                      .proof = without_counters(opened_.target())};
  if (is_replaced_) {
    outcome.client = target::ClientKind::native;
    outcome.mount_options = after_.counters->options;
  } else if (const auto options = opened_.options()) {
    outcome.mount_options = options->text();
  }
  double share = 1;
  if (before_.counters && after_.counters) {
    outcome.proof = opened_.prove(claim, *before_.counters, *after_.counters, is_replaced_);
    share = claim.whole ? 1 : outcome.timed_share();
    outcome.calls =
        calls_between(*before_.counters, *after_.counters, outcome.client == target::ClientKind::kernel, share);
    if (!opened_.target().source) {
      outcome.others = other_load(*before_.counters, *after_.counters, claim, *outcome.calls);
    }
    if (after_.counters->operation("READ_PLUS").calls > 0) {
      outcome.engine.notes.emplace_back(
          "This kernel reads with READ_PLUS on NFS 4.2 over TCP, and with READ over RDMA. To compare like with like, "
          "add --vers 4.1.");
    }
  }
  outcome.client_usage = between(before_.client, after_.client, share);
  outcome.server_usage = between(before_.server, after_.server, share);
  outcome.client_cpus = cpu_use(&Reading::client, &Reading::client_threads);
  outcome.server_cpus = cpu_use(&Reading::server, &Reading::server_threads);
  mind_disturbances(outcome);
  return outcome;
}

TrialResult Meter::outcome(const fiojob::Result& result, bool is_direct) const {
  TrialResult all = outcome(result.tally, {.direct = is_direct, .whole = false}, {result.version});
  all.reads = result.reads;
  all.writes = result.writes;
  return all;
}

}  // namespace nfsordma::trial
