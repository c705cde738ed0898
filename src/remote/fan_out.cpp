#include "remote/fan_out.h"

#include <map>

#include "base/isolate.h"
#include "base/ranges.h"

namespace nfsordma::remote {
namespace {

constexpr const char* result_trait = "Result";
constexpr const char* all_well = "ok";
constexpr Duration check_timeout = 60s;

using Tally = std::map<std::string, std::size_t>;

// Hosts that were not checked have no say.
std::map<std::string, Tally> tally_traits(const std::vector<HostRow>& hosts) {
  std::map<std::string, Tally> tallies;
  for (const HostRow& host : hosts) {
    if (host.error) {
      continue;
    }
    for (const auto& [what, value] : host.traits()) {
      ++tallies[what][value];
    }
  }
  return tallies;
}

// The value that more than half of the hosts have. If no result has a majority, "ok" counts as the usual one.
std::optional<std::string> usual_of(const std::string& what, const Tally& tally) {
  std::size_t all = 0;
  for (const auto& [value, count] : tally) {
    all += count;
  }
  for (const auto& [value, count] : tally) {
    if (2 * count > all) {
      return value;
    }
  }
  return what == result_trait && tally.contains(all_well) ? std::optional(all_well) : std::nullopt;
}

std::string result_of(const HostRow& host) {
  if (host.error) {
    return "not checked";
  }
  const auto& findings = host.reply.findings;
  if (!findings.empty() && findings.front().status < doctor::Status::unknown) {
    return (findings.front().status == doctor::Status::fail ? "FAIL " : "WARN ") + findings.front().id;
  }
  return host.exit() == Exit::ok ? all_well : "unknown";
}

HostResults ask_all(const std::vector<SshTarget>& hosts, const Json& request, std::size_t together, Duration timeout) {
  HostResults results;
  while (results.hosts.size() < hosts.size()) {
    const std::size_t first = results.hosts.size();
    const auto ask = [&](std::size_t index) {
      AgentClient agent(hosts[first + index]);
      agent.channel().send(request);
      return encode(decode<CheckReply>(agent.channel().receive(Deadline(timeout))));
    };
    for (const ChildResult& outcome : run_together(std::min(together, hosts.size() - first), ask, timeout + 30s)) {
      const std::string& name = hosts[results.hosts.size()].destination;
      results.hosts.push_back(outcome.error ? HostRow{name, {}, on_host(name, *outcome.error)}
                                            : HostRow{name, decode<CheckReply>(outcome.result)});
    }
  }
  return results;
}

void append_from(Json& list, Json item, const std::string& host) {
  json_detail::expect(item.is_object(), host, "an object");
  item["host_name"] = host;
  list.push_back(std::move(item));
}

}  // namespace

doctor::Traits HostRow::traits() const {
  doctor::Traits all{{result_trait, result_of(*this)}};
  append(all, reply.traits);
  return all;
}

std::vector<Outlier> HostResults::outliers_of(const HostRow& host) const {
  auto tallies = tally_traits(hosts);
  std::vector<Outlier> outliers;
  for (const auto& [what, value] : host.traits()) {
    if (const auto usual = usual_of(what, tallies[what]); usual && usual != value) {
      outliers.push_back({what, value, *usual});
    }
  }
  return outliers;
}

std::vector<std::string> HostResults::divisions() const {
  std::vector<std::string> divided;
  for (const auto& [what, tally] : tally_traits(hosts)) {
    if (!usual_of(what, tally)) {
      divided.push_back(what);
    }
  }
  return divided;
}

Exit HostResults::exit_status() const {
  for (const Exit exit : {Exit::failed, Exit::bad_input}) {
    if (any_of(hosts, [&](const HostRow& host) { return host.exit() == exit; })) {
      return exit;
    }
  }
  return all_of(hosts, [](const HostRow& host) { return host.exit() == Exit::ok; }) ? Exit::ok : Exit::cannot_test;
}

HostResults fan_out(const std::vector<SshTarget>& hosts, const DoctorRequest& request) {
  return ask_all(hosts, {{"doctor", encode(request)}}, most_together, check_timeout);
}

// Checks of the data take turns, or each would take the others' scratch directories for another run's.
HostResults fan_out(const std::vector<SshTarget>& hosts, const VerifyRequest& request) {
  const Duration for_data = request.data ? (request.data->timeout + 3min) * static_cast<int>(request.paths.size()) : 0s;
  return ask_all(hosts, {{"verify", encode(request)}}, request.data ? 1 : most_together, check_timeout + for_data);
}

Json json_of(const HostResults& results, bool with_mounts) {
  Json hosts = Json::array();
  Json findings = Json::array();
  Json mounts = Json::array();
  for (const HostRow& host : results.hosts) {
    const doctor::Traits traits = host.traits();
    hosts.push_back({{"name", host.name},
                     {"exit_status", static_cast<int>(host.exit())},
                     {"error", host.error ? json_of(*host.error) : Json()},
                     {"traits", std::map(traits.begin(), traits.end())},
                     {"odd", encode(results.outliers_of(host))},
                     {"warnings", host.reply.warnings}});
    for (const doctor::Finding& finding : host.reply.findings) {
      append_from(findings, encode(finding), host.name);
    }
    for (const Json& mount : host.reply.mounts) {
      append_from(mounts, mount, host.name);
    }
  }
  Json json{{"hosts", hosts}, {"findings", findings}};
  json.update(with_mounts ? Json{{"mounts", mounts}} : Json::object());
  return json;
}

}  // namespace nfsordma::remote
