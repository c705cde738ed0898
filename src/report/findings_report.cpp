#include <set>

#include "base/enum.h"
#include "base/ranges.h"
#include "base/text.h"
#include "doctor/rule.h"
#include "report/describe.h"
#include "report/server_table.h"

namespace nfsordma::report {
namespace {

using doctor::Finding;
using doctor::Status;

std::size_t count(const std::vector<Finding>& findings, Status status) {
  return count_if(findings, [&](const Finding& each) { return each.status == status && !each.is_ignored; });
}

std::string heading_of(const Finding& finding) {
  return finding.id + (finding.end == doctor::End::server ? " (on the server)" : "");
}

std::string headline(const std::vector<Finding>& findings) {
  if (count(findings, Status::fail) > 0) {
    return "The first broken layer: " + heading_of(findings.front());
  }
  return count(findings, Status::unknown) == findings.size() ? "Nothing could be checked." : "No check failed.";
}

std::string headline(const doctor::Diagnosis& diagnosis) {
  if (diagnosis.exit_status() == Exit::cannot_test && diagnosis.probe_was_blind) {
    return "The server could not be probed over RDMA.";
  }
  if (diagnosis.exit_status() == Exit::cannot_test && !diagnosis.not_made.empty()) {
    return "Not every check that was asked for could be made: " + join(diagnosis.not_made, ", ");
  }
  return headline(diagnosis.findings);
}

std::string headline(const verify::Verification& verification) {
  if (verification.mounts.empty() && verification.exit_status() != Exit::failed) {
    return "There is no NFS mount to verify.";
  }
  if (verification.exit_status() == Exit::ok) {
    return "Verified " + count_of(verification.mounts.size(), "mount") + ".";
  }
  return verification.exit_status() == Exit::failed ? "A check failed." : "Not everything could be verified.";
}

void add_findings(Document& document, const std::vector<Finding>& findings,
                  const std::function<bool(const Finding&)>& is_shown) {
  std::vector<std::string> unknown;
  for (const Finding& finding : findings) {
    if (finding.is_ignored || is_shown(finding)) {
      add_finding(document, finding);
    } else if (finding.status == Status::unknown) {
      add_once(unknown, heading_of(finding));
    }
  }
  if (!unknown.empty()) {
    document.add(Paragraph{fmt::format("Unknown: {}.", join(unknown, ", "))});
  }
  const std::size_t ignored = count_if(findings, [](const Finding& each) { return each.is_ignored; });
  document.add(
      Paragraph{fmt::format("{} failed, {}, {} unknown, {} passed{}.{}", count(findings, Status::fail),
                            count_of(count(findings, Status::warn), "warning"), count(findings, Status::unknown),
                            count(findings, Status::pass), ignored == 0 ? "" : fmt::format(", {} ignored", ignored),
                            all_of(findings, is_shown) ? "" : " --all shows every one.")});
}

// Those of each mount that has several, or with `all` any. Mounts that share them list them once.
Table connection_table(const verify::Verification& verification, bool all) {
  Table table{{{"Connections of"}, {"Address"}, {"Transport"}, {"Bytes", numeric}, {"State"}}};
  std::set<std::string> listed;
  for (const verify::VerifiedMount& each : verification.mounts) {
    if ((!all && each.connections.size() < 2) || !listed.insert(host::client_key(each.mount.options)).second) {
      continue;
    }
    for (const mount::Connection& connection : each.connections) {
      table.rows.push_back({each.mount.path(), connection.address.value_or("unknown"), connection.transport,
                            connection.bytes ? format_bytes(*connection.bytes) : "unknown", connection.answer_text()});
    }
  }
  return table;
}

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : text; }

// A host can have thousands of mounts.
std::vector<Block> first_facts(const doctor::Diagnosis& diagnosis, bool all) {
  constexpr std::size_t most_rows = 20;
  const auto size = [](std::optional<std::uint64_t> bytes) { return or_unknown(or_blank(bytes, format_bytes)); };
  std::vector<Block> blocks;
  if (const auto& nfsd = diagnosis.nfsd) {
    blocks.emplace_back(Table{{{"Server"}, {"Threads", numeric}, {"RDMA credits", numeric}, {"Largest call", numeric}},
                              {{"nfsd", or_unknown(or_blank(nfsd->threads)), or_unknown(or_blank(nfsd->credits)),
                                size(nfsd->max_block_size)}}});
  }
  Table table{{{"Mount"},
               {"NFS"},
               {"Transport"},
               {"Connections", numeric},
               {"rsize", numeric},
               {"wsize", numeric},
               {"Read-ahead", numeric},
               {"Reconnects", numeric}}};
  for (const doctor::MountSummary& each : diagnosis.mounts) {
    if (!all && table.rows.size() == most_rows) {
      break;
    }
    table.rows.push_back({each.path, each.version, each.transport, std::to_string(each.connections),
                          size(each.read_size), size(each.write_size), size(each.read_ahead),
                          or_unknown(or_blank(each.reconnects))});
  }
  if (!table.rows.empty()) {
    blocks.emplace_back(table);
  }
  if (table.rows.size() < diagnosis.mounts.size()) {
    blocks.emplace_back(Paragraph{fmt::format("--all shows all {} mounts.", diagnosis.mounts.size())});
  }
  return blocks;
}

}  // namespace

void add_finding(Document& document, const Finding& finding, const std::string& where) {
  constexpr std::array tags{"FAIL", "WARN", "UNKNOWN", "PASS"};
  document.add(Heading{fmt::format("{} {}{}{}", tags.at(static_cast<std::size_t>(finding.status)), heading_of(finding),
                                   where, finding.is_ignored ? " (ignored)" : "")});
  document.add(
      Paragraph{finding.summary, finding.weight() == Status::fail ? Paragraph::Tone::notice : Paragraph::Tone::plain});
  if (finding.is_ignored) {
    return;
  }
  for (const doctor::Evidence& evidence : finding.evidence) {
    document.add(Code{evidence.source + ": " + evidence.value});
  }
  if (!finding.fix().empty()) {
    const bool has_command = !finding.commands.empty() || mentions(finding.advice, {"`nfsordma setup"});
    const char* lead = finding.end == doctor::End::server && has_command ? "Fix, on the server: " : "Fix: ";
    document.add(Paragraph{lead + finding.advice, Paragraph::Tone::plain, true});
  }
  for (const std::string& command : finding.commands) {
    document.add(Code{command});
  }
}

Document describe_diagnosis(const doctor::Diagnosis& diagnosis, bool all) {
  const bool is_blind = diagnosis.exit_status() == Exit::cannot_test && diagnosis.probe_was_blind;
  Document document{headline(diagnosis)};
  add_findings(document, diagnosis.findings, [&](const Finding& each) {
    return all || each.status < Status::unknown || (is_blind && each.id == "listener.answers") ||
           contains(diagnosis.not_made, each.id);
  });
  std::string& summary = std::get<Paragraph>(document.blocks.back()).text;
  if (diagnosis.roles.size() == 1) {
    summary += fmt::format(" This host was checked as a {}.", name_of(diagnosis.roles.front()));
  }
  if (!diagnosis.has_checked_server) {
    const bool has_tried =
        any_of(diagnosis.findings, [](const Finding& each) { return each.id == doctor::server_ssh_id; });
    summary += has_tried ? " The server's checks were not made."
                         : " The server's checks were not made: they take HOST and --ssh.";
  }
  if (!diagnosis.ends.empty()) {
    Table table{{{"Both ends"}, {"This host"}, {"The server"}}};
    for (const doctor::Pairing& row : diagnosis.ends) {
      table.rows.push_back({row.what, row.client, row.server});
    }
    document.blocks.insert(document.blocks.end() - 1, table);
  }
  const std::vector<Block> facts = first_facts(diagnosis, all);
  document.blocks.insert(document.blocks.end() - 1, facts.begin(), facts.end());
  if (all && diagnosis.server) {
    document.blocks.insert(document.blocks.end() - 1, server_table(*diagnosis.server));
  }
  return document;
}

Document describe_verification(const verify::Verification& verification, bool all) {
  Document document{headline(verification)};
  Table table{{{"Mount"}, {"Export"}, {"NFS"}, {"Transport"}, {"Connections", numeric}, {"Asked in"}, {"Shared with"}}};
  for (const auto& each : verification.mounts) {
    table.rows.push_back({each.mount.path(), each.mount.counters.source, each.mount.version(), each.mount.transport(),
                          std::to_string(each.mount.connections()), each.asked_in.value_or("-"),
                          each.mount.sharers == 0 ? "-" : each.mount.sharers_text()});
  }
  if (!table.rows.empty()) {
    document.add(table);
  }
  if (const Table connections = connection_table(verification, all); !connections.rows.empty()) {
    document.add(connections);
  }
  if (!verification.findings.empty()) {
    add_findings(document, verification.findings,
                 [&](const Finding& each) { return all || each.status != Status::pass || each.id == "mount.data"; });
  }
  return document;
}

}  // namespace nfsordma::report
