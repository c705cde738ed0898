#include "report/run_report.h"

#include <map>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/ranges.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/labels.h"
#include "report/link_report.h"
#include "report/run_charts.h"
#include "report/run_tables.h"
#include "report/scaling_report.h"

namespace nfsordma::report {
namespace {

using record::Record;

constexpr std::size_t command_width = 96;

Paragraph notice(std::string text) { return {std::move(text), Paragraph::Tone::notice}; }

void add_table(Document& document, Table table) {
  if (!table.rows.empty()) {
    document.add(std::move(table));
  }
}

std::string verdict_on(const Record& record, target::ClientKind client, const record::Side& side,
                       const record::Side& baseline) {
  std::map<std::string, unsigned> tally;
  std::vector<double> ratios;
  std::size_t workloads = 0;
  for (const analysis::Cell& cell : cells_through(record, client)) {
    if (cell.side == side.name && record.runs(client, baseline.name)) {
      const auto* comparison = analysis::find_comparison(record, cell, baseline.name);
      ++workloads;
      ++tally[comparison == nullptr ? "without a result" : name_of(comparison->verdict)];
      append(ratios, comparison == nullptr ? std::vector<double>() : std::vector{comparison->ratio});
    }
  }
  std::vector<std::string> parts;
  for (const char* outcome : {"better", "worse", "unclear", "without a result"}) {
    if (tally[outcome] > 0) {
      parts.push_back(fmt::format("{} on {}", outcome, tally[outcome]));
    }
  }
  std::sort(ratios.begin(), ratios.end());
  const std::string range = ratios.empty() ? ""
                            : ratios.size() == 1
                                ? ": " + ratio_text(ratios[0])
                                : fmt::format(": from {} to {}", ratio_text(ratios.front()), ratio_text(ratios.back()));
  return workloads == 0 ? ""
                        : fmt::format("Of {} with the {} client, {} against {} is {}{}.",
                                      count_of(workloads, "workload"), name_of(client), label_of(record, side.name),
                                      label_of(record, baseline.name), join(parts, ", "), range);
}

std::vector<std::string> verdicts_on(const Record& record, target::ClientKind client) {
  std::vector<std::string> verdicts;
  for (const record::Side& baseline : record.sides) {
    for (const record::Side& side : record.sides) {
      verdicts.push_back(
          record.compares(side.name, baseline) && !side.is_tuned ? verdict_on(record, client, side, baseline) : "");
    }
  }
  std::erase(verdicts, "");
  return verdicts;
}

std::string verdict_since(const analysis::SinceBaseline& since) {
  if (since.regressions() > 0) {
    return fmt::format("Regression: {} of {} fell behind the run of {}.", since.regressions(),
                       count_of(since.shifts.size(), "result"), since.started);
  }
  if (!since.lost.empty()) {
    return fmt::format("No verdict on regression: this run lacks two proved trials for {} that the baseline has.",
                       count_of(since.lost.size(), "result"));
  }
  if (since.exit_status() == Exit::cannot_test) {
    return "Nothing can be held against the baseline: that takes two proved trials of the same workload and side in "
           "each run.";
  }
  return fmt::format("No regression is shown since the run of {}.", since.started) +
         (since.suspects() == 0
              ? ""
              : fmt::format(" {} of {} fell by more than the tolerance but within the noise: add rounds to tell.",
                            since.suspects(), count_of(since.shifts.size(), "result")));
}

void add_verdicts(Document& document, const Record& record, const std::vector<analysis::Check>& checks,
                  const Since& since) {
  if (since) {
    document.add(Paragraph{verdict_since(*since), Paragraph::Tone::verdict});
  }
  if (const auto failed = std::count_if(checks.begin(), checks.end(), [](const auto& each) { return !each.passed; });
      !checks.empty()) {
    document.add(Paragraph{
        failed == 0 ? "Every gate passed." : fmt::format("{} of {} failed.", failed, count_of(checks.size(), "gate")),
        Paragraph::Tone::verdict});
  }
  for (const target::ClientKind client : record.clients) {
    if (const auto verdicts = verdicts_on(record, client); !verdicts.empty()) {
      document.add(Paragraph{join(verdicts, " "), Paragraph::Tone::verdict});
      break;
    }
  }
}

void add_caveats(Document& document, const Record& record) {
  const bool uses_rdma = any_of(record.sides, [](const auto& side) { return side.transport == Transport::rdma; });
  const bool emulated = record.client.emulated || (record.server && record.server->emulated);
  if (const auto driver = record.software_driver(); driver && uses_rdma) {
    document.add(software_rdma_notice(*driver, emulated));
  } else if (emulated) {
    document.add(notice("Under emulation: these results say nothing about real hardware."));
  }
  if (!record.complete) {
    document.add(notice(fmt::format("Partial: this run ended after {} of its {} trials.", record.trials.size(),
                                    analysis::planned_trials(record))));
  }
  if (const auto* capped = first_of(record.workloads, [](const auto& each) { return each.job.rate.has_value(); })) {
    const bool is_all = all_of(record.workloads, [](const auto& each) { return each.job.rate.has_value(); });
    document.add(
        notice((is_all ? "Capped at " + format_byte_rate(static_cast<double>(*capped->job.rate))
                       : "Where a job caps its own rate") +
               ": there is no verdict on throughput. Ratios are of the median latency, where less is better."));
  }
}

void add_gates(Document& document, const std::vector<analysis::Check>& checks) {
  Table table{{{"Gate"}, {"Result"}, {"Measured"}}};
  for (const analysis::Check& check : checks) {
    table.rows.push_back({check.name, check.passed ? "passed" : "FAILED", check.summary});
  }
  add_table(document, table);
}

void add_since(Document& document, const Record& record, const analysis::SinceBaseline& since) {
  Table changed{{{"What changed"}, {"Before"}, {"Now"}}};
  for (const analysis::Difference& each : since.differences) {
    changed.rows.push_back({each.what, each.before.empty() ? "-" : each.before, each.after.empty() ? "-" : each.after});
  }
  document.add(Heading{"Since the baseline"});
  document.add(changed.rows.empty()
                   ? Block(Paragraph{"Nothing that both runs recorded of the hosts or the settings has changed."})
                   : changed);
  add_table(document, shifts_table(record, since));
  for (const analysis::Cell& cell : since.lost) {
    document.add(notice(fmt::format("Not compared, for lack of proved trials: {} on {}, with the {} client.",
                                    cell.workload, label_of(record, cell.side), name_of(cell.client))));
  }
  document.add(
      Paragraph{fmt::format("Worse means that the whole interval lies more than {:g}% on the bad side. The intervals "
                            "widen with their number, "
                            "so that noise alone fails the gate in at most 5% of runs.",
                            100 * since.tolerance)});
}

void add_ladders(Document& document, const Record& record, const std::vector<analysis::Ladder>& ladders) {
  if (ladders.empty()) {
    return;
  }
  document.add(Heading{"What holds it back"});
  for (const analysis::Ladder& ladder : ladders) {
    document.add(Paragraph{fmt::format("{} on {} {}.", ladder.direction == workload::Pattern::read ? "Reads" : "Writes",
                                       label_of(record, ladder.side), ladder.summary),
                           Paragraph::Tone::plain, true});
  }
  document.add(ladder_charts(record, ladders));
  document.add(ladder_table(record, ladders));
  document.add(Paragraph{
      "Each step keeps a share of the one above it, which can pass 100%: they are measured apart, and the raw link "
      "only once. It is one connection: TCP, or for RDMA the server's RDMA Write for reads and its RDMA Read for "
      "writes. Reads from the server's cache do not pass its storage." +
      (record.disk.not_measured ? fmt::format(" The server's storage was not measured: {}.", *record.disk.not_measured)
                                : "")});
}

// A section for each client: between clients, far more than the transport differs.
void add_files(Document& document, const Record& record, target::ClientKind client) {
  const bool is_idle = cells_through(record, client).empty() &&
                       !any_of(record.not_run, [&](const auto& each) { return each.client == client; });
  if (is_idle) {
    return;
  }
  document.add(Heading{fmt::format("Files, through the {} client{}", name_of(client),
                                   target::is_user_space(client) ? " (user space)" : "")});
  if (const auto verdicts = verdicts_on(record, client); !verdicts.empty() && client != record.clients.front()) {
    document.add(Paragraph{join(verdicts, " ")});
  }
  document.add(ratio_charts(record, client));
  add_table(document, results_table(record, client));
  for (const record::Side& side : record.sides) {
    add_table(document, side.is_tuned ? ratios_table(record, client, side) : Table{});
  }
  for (const record::NotRun& missing : record.not_run) {
    if (missing.client == client) {
      document.add(Paragraph{fmt::format("Not run on {}: {}.", label_of(record, missing.side), missing.reason)});
    }
  }
  document.add(client == record.clients.front() ? block_size_charts(record, client) : Charts{});
}

std::string method(const Record& record) {
  std::string text =
      fmt::format("Each ratio is over {} with the same client, paired by round, with its 95% interval from {}.",
                  label_of(record, record.sides.front().name), count_of(record.rounds, "round"));
  if (const auto* io =
          first_of(record.workloads, [](const auto& each) { return each.kind == record::WorkloadKind::io; })) {
    text += fmt::format(
        " Trials last {}, on files of {}, with direct I/O unless marked. Writes are timed until the server calls them "
        "stable.",
        format_duration(io->job.time), format_bytes(io->job.file_size));
  }
  if (!record.hosts.empty()) {
    text +=
        " After @ is the number of hosts. fio ran on each, with that depth and files of its own. The client's cost is "
        "that of all together.";
  }
  if (any_of(record.workloads, [](const auto& each) { return each.job.one_pass; })) {
    text += " Buffered I/O makes one pass, and read-ahead can cap it on both transports.";
  }
  for (const std::string& sentence : explain_labels(record)) {
    text += " " + sentence;
  }
  return text + (any_of(record.workloads, [](const auto& each) { return each.is_cached.value_or(false); })
                     ? " * Cached: the files fit in the server's memory, so these reads need not touch its disks."
                 : any_of(record.workloads, [](const auto& each) { return each.is_cached.has_value(); })
                     ? ""
                     : " Reads can come from the server's memory.");
}

void add_latency(Document& document, const Record& record) {
  if (Charts charts = latency_charts(record, record.clients.front()); !charts.charts.empty()) {
    charts.title = "Latency: the share of requests done within a time";
    document.add(charts);
  }
}

void add_cost(Document& document, const Record& record) {
  bool is_explained = false;
  for (const target::ClientKind client : record.clients) {
    if (const Table table = cost_table(record, client); !table.rows.empty()) {
      document.add(Heading{fmt::format("Cost, with the {} client", name_of(client))});
      document.add(is_explained ? Charts{} : cost_charts(record, client));
      document.add(table);
      if (!std::exchange(is_explained, true)) {
        document.add(
            Paragraph{"CPU time is that of the whole host, kernel threads and interrupts included. Queued is how long "
                      "a call waits in the client, "
                      "and RTT how long it then takes." +
                      std::string(record.server ? "" : " The server's cost needs --ssh.")});
      }
    }
  }
}

void add_proof(Document& document, const Record& record) {
  document.add(Heading{"Proof"});
  document.add(proof_table(record));
  std::map<std::array<std::string, 3>, std::size_t> left_out;
  for (const record::Trial& trial : record.trials) {
    if (!trial.outcome.is_proved()) {
      ++left_out[{trial.outcome.is_void() ? "void trial" : "unproved trial", label_of(record, trial.side),
                  join(trial.outcome.proof.reasons, "; ")}];
    }
  }
  for (const auto& [cause, count] : left_out) {
    const auto& [kind, side, reasons] = cause;
    document.add(notice(fmt::format("Left out, {} on {}: {}.", count_of(count, kind), side, reasons)));
  }
}

void add_run_findings(Document& document, const Record& record, const std::vector<record::RunFinding>& findings) {
  document.add(Heading{"Findings"});
  for (const std::string& warning : record.warnings) {
    document.add(notice(warning));
  }
  for (const record::RunFinding& finding : findings) {
    document.add(notice(finding.summary));
  }
  if (findings.empty() && record.warnings.empty()) {
    document.add(Paragraph{"No difference between the sides was found beyond what was asked for."});
  }
}

void add_link(Document& document, const record::LinkBaseline& link) {
  document.add(Heading{"Link, without NFS"});
  const auto tables = link_tables(link.results);
  append(document.blocks, tables);
  if (link.not_measured) {
    document.add(
        Paragraph{fmt::format("{} not measured: {}.", tables.empty() ? "It was" : "The rest was", *link.not_measured)});
  }
}

// With the same order of trials, and without --out, since a run is never saved over another.
void add_command(Document& document, const Record& record) {
  std::vector<std::string> arguments;
  for (auto word = record.command.begin(); word != record.command.end(); ++word) {
    const bool is_dropped = is_one_of(split_once(*word, '=').first, {"--out", "--seed"}) ||
                            (word != record.command.begin() && is_one_of(word[-1], {"--out", "--seed"}));
    append(arguments, is_dropped ? std::vector<std::string>() : std::vector{shell_word(*word)});
  }
  append(arguments, record.seed ? std::vector{fmt::format("--seed {}", *record.seed)} : std::vector<std::string>());
  document.add(Paragraph{fmt::format("Run by nfsordma {} at {}. To repeat it:", record.version, record.started)});
  std::string line;
  for (const std::string& argument : arguments) {
    if (!line.empty() && line.size() + argument.size() >= command_width) {
      document.add(Code{std::exchange(line, " ") + " \\"});
    }
    line += (line.empty() ? "" : " ") + argument;
  }
  document.add(Code{line});
}

}  // namespace

Document describe_run(const Record& record, const Since& since) {
  const analysis::Assessment assessment = analysis::assess(record);
  Document document{"NFS transports compared on " + record.export_name.text()};
  add_verdicts(document, record, assessment.checks, since);
  add_caveats(document, record);
  add_gates(document, assessment.checks);
  if (since) {
    add_since(document, record, *since);
  }
  add_ladders(document, record, assessment.ladders);
  add_scaling(document, record, assessment.scaling);
  for (const target::ClientKind client : record.clients) {
    add_files(document, record, client);
  }
  document.add(Paragraph{method(record)});
  add_latency(document, record);
  add_cost(document, record);
  add_proof(document, record);
  add_run_findings(document, record, assessment.findings);
  add_link(document, record.link);
  document.add(Heading{"Hosts"});
  add_table(document, load_hosts_table(record));
  document.add(hosts_table(record));
  add_command(document, record);
  return document;
}

}  // namespace nfsordma::report
