#include "base/ranges.h"
#include "base/text.h"
#include "report/describe.h"

namespace nfsordma::report {
namespace {

using remote::HostResults;
using remote::HostRow;

std::string host_results_title(const HostResults& results) {
  const auto failed = count_if(results.hosts, [](const HostRow& host) { return host.exit() == Exit::failed; });
  const auto open = count_if(results.hosts, [](const HostRow& host) { return host.exit() > Exit::failed; });
  const std::string hosts = count_of(results.hosts.size(), "host");
  if (failed + open == 0) {
    return fmt::format("No check failed on {}.", hosts);
  }
  return failed == 0 ? fmt::format("{} of {} could not be checked in full.", open, hosts)
                     : fmt::format("A check failed on {} of {}.", failed, hosts);
}

Table host_results_table(const HostResults& results) {
  Table table{{{"Host"}}};
  for (const HostRow& host : results.hosts) {
    auto& row = table.rows.emplace_back(1, host.name + (results.outliers_of(host).empty() ? "" : " *"));
    for (const auto& [what, value] : host.traits()) {
      if (table.columns.size() == row.size()) {
        table.columns.push_back({what});
      }
      row.push_back(value);
    }
  }
  return table;
}

void add_outliers(Document& document, const HostResults& results) {
  const auto known = [](const std::string& value) { return value.empty() ? "unknown" : value; };
  for (const HostRow& host : results.hosts) {
    const auto parts = transformed(results.outliers_of(host), [&](const remote::Outlier& each) {
      return fmt::format("{} is {}, not {}", each.what, known(each.value), known(each.usual));
    });
    if (!parts.empty() && !host.error) {
      document.add(Paragraph{fmt::format("* {} is the odd one out: {}.", host.name, join(parts, "; "))});
    }
  }
  if (const auto divided = results.divisions(); !divided.empty()) {
    document.add(Paragraph{fmt::format("The hosts differ, with no majority, in: {}.", join(divided, ", "))});
  }
}

// What several hosts find alike is shown once.
void add_host_findings(Document& document, const HostResults& results, bool all) {
  std::vector<std::pair<const doctor::Finding*, std::vector<std::string>>> groups;
  for (const HostRow& host : results.hosts) {
    // Where a host could not be checked in full, its unknowns say why.
    const auto last_shown = host.exit() == Exit::cannot_test ? doctor::Status::unknown : doctor::Status::warn;
    for (const doctor::Finding& finding : host.reply.findings) {
      if (!all && finding.status > last_shown && !finding.is_ignored) {
        continue;
      }
      const auto same = std::find_if(groups.begin(), groups.end(), [&](const auto& group) {
        const doctor::Finding& first = *group.first;
        return first.id == finding.id && first.status == finding.status && first.end == finding.end &&
               first.summary == finding.summary && first.fix() == finding.fix();
      });
      add_once((same == groups.end() ? groups.emplace_back(&finding, std::vector<std::string>()) : *same).second,
               host.name);
    }
  }
  std::stable_sort(groups.begin(), groups.end(),
                   [](const auto& left, const auto& right) { return left.first->weight() < right.first->weight(); });
  for (const auto& [finding, names] : groups) {
    const std::string hosts =
        names.size() == results.hosts.size() && names.size() > 1 ? "every host" : join(names, ", ");
    add_finding(document, *finding, (finding->end == doctor::End::server ? ", for " : " on ") + hosts);
  }
}

}  // namespace

Document describe_hosts(const HostResults& results, bool all) {
  Document document{host_results_title(results), {host_results_table(results)}};
  add_outliers(document, results);
  for (const HostRow& host : results.hosts) {
    if (host.error) {
      document.add(notice(fmt::format("Not checked: {}. {}", host.error->what(), host.error->fix())));
    }
    for (const std::string& warning : host.reply.warnings) {
      document.add(notice(fmt::format("On {}: {}", host.name, warning)));
    }
  }
  add_host_findings(document, results, all);
  return document;
}

}  // namespace nfsordma::report
