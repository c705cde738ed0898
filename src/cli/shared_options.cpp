#include "cli/shared_options.h"

#include <fmt/format.h>

#include "base/ranges.h"
#include "base/version.h"
#include "doctor/rule.h"
#include "remote/host_list.h"

namespace nfsordma::cli {
namespace {

remote::SshTarget ssh_target(const std::string& destination, const Arguments& arguments, Console& console) {
  remote::SshTarget target{destination};
  if (const auto program = arguments.text("agent-path")) {
    target.program = *program;
  } else if (is_portable()) {
    target.own_copy = "/proc/self/exe";
  }
  target.on_sent = [&console](const std::string& hosts) {
    console.say_once(
        fmt::format("nfsordma is not installed on {}, so a copy was sent. It leaves no file there.", hosts));
    console.say_once(fmt::format("To run `nfsordma setup` there, run it here with --ssh {}.",
                                 mentions(hosts, {", "}) ? "HOST" : hosts));
  };
  return target;
}

std::optional<std::uint64_t> parse_iops(std::string_view text) {
  const bool in_thousands = text.ends_with('k') || text.ends_with('K');
  const auto count = parse_number(text.substr(0, text.size() - (in_thousands ? 1 : 0)));
  return count && *count < 1'000'000'000 ? std::optional(*count * (in_thousands ? 1000 : 1)) : std::nullopt;
}

// A bare number would be seconds, which no contract means.
std::optional<Duration> parse_latency(std::string_view text) {
  return text.find_last_not_of("0123456789.") == std::string_view::npos ? std::nullopt : parse_duration(text);
}

// "READS,WRITES", of which one may be empty, or one value for both.
template <class Value>
std::pair<std::optional<Value>, std::optional<Value>> read_both_ways(const Arguments& arguments,
                                                                     const std::string& name,
                                                                     std::optional<Value> (*parse)(std::string_view),
                                                                     const char* examples) {
  const auto given = arguments.text(name);
  if (!given) {
    return {};
  }
  const auto parts = split(*given, ',');
  const auto is_good = [&](std::string_view part) { return part.empty() || parse(part) > Value{}; };
  // In "50,000" and "1,500" the comma may be meant otherwise.
  const bool may_be_grouped = parts.size() == 2 && parse_number(parts[0]) && parts[0].size() <= 3 &&
                              parse_number(parts[1]) && parts[1].size() == 3;
  if (parts.size() > 2 || given->size() < parts.size() || !all_of(parts, is_good) || may_be_grouped) {
    throw bad_input(
        fmt::format("--{} cannot be '{}': it takes one number, or one for reads and one for writes", name, *given),
        fmt::format("Write it as in {}, with no comma inside a number.", examples));
  }
  return {parse(parts.front()), parse(parts.back())};
}

}  // namespace

Option hosts_option(const std::string& purpose) {
  return {"hosts", "HOST,...", purpose + ", through your own ssh; or a file that lists them"};
}

std::vector<remote::SshTarget> read_hosts(const Arguments& arguments, Console& console, Duration connect_timeout) {
  const auto list = arguments.text("hosts");
  if (!list) {
    return {};
  }
  return transformed(remote::read_host_list(*list), [&](const std::string& name) {
    remote::SshTarget target = ssh_target(name, arguments, console);
    target.connect_timeout = connect_timeout;
    target.may_be_file = name == *list;
    return target;
  });
}

Option ignore_option() {
  return {"ignore", "ID,...", "accept these findings: they are shown, marked, and do not decide the exit status"};
}

std::vector<std::string> read_ignored(const Arguments& arguments) {
  std::vector<std::string> ids;
  for (const std::string& list : arguments.all("ignore")) {
    for (const std::string_view id : split(list, ',')) {
      if (!doctor::all_finding_ids().contains(ids.emplace_back(lower_case(trim(id))))) {
        throw bad_input(fmt::format("--ignore takes the id of a finding, and there is no '{}'", id),
                        "The id follows the status in each finding's heading, as in: WARN boot.mounts");
      }
    }
  }
  return ids;
}

Option agent_path_option() { return {"agent-path", "PATH", "where nfsordma is on other hosts, if not on their PATH"}; }

std::vector<Option> ssh_options() {
  return {{"ssh", "[USER@]HOST", "start the server's half there, through your own ssh"}, agent_path_option()};
}

std::optional<remote::SshTarget> read_ssh(const Arguments& arguments, Console& console) {
  const auto destination = arguments.text("ssh");
  if (!destination) {
    if (!arguments.has("hosts")) {
      arguments.refuse({"agent-path"}, "a run without --ssh");
    }
    return std::nullopt;
  }
  remote::require_destination(*destination);  // Before anything else is done.
  return ssh_target(*destination, arguments, console);
}

std::vector<Option> target_options(const std::string& default_timeout) {
  return {{"user", "UID[:GID]", "do the I/O as this user (default: yourself; servers usually treat root as nobody)"},
          {"scratch", "SUBDIR", "make the scratch directory inside this existing subdirectory"},
          {"timeout", "TIME", "give up when the storage is silent this long (default: " + default_timeout + ")"}};
}

target::Target read_target(const Arguments& arguments) {
  target::Target target;
  if (const auto user = arguments.text("user")) {
    target.identity = Identity::parse(*user);
  }
  target.subdirectory = target::parse_subdirectory(arguments.text("scratch").value_or(""));
  target.timeout = arguments.duration("timeout", 1s).value_or(target.timeout);
  return target;
}

std::vector<Option> gate_options() {
  return {{"min-throughput", "SIZE", "fail unless large I/O moves this much a second; READS,WRITES gives each its own"},
          {"min-iops", "N", "fail unless small random I/O makes this many requests a second; or READS,WRITES"},
          {"max-latency", "TIME", "fail unless 99% of those requests take at most this long; or READS,WRITES"}};
}

record::Gates read_gates(const Arguments& arguments) {
  record::Gates gates;
  std::tie(gates.reads.min_throughput, gates.writes.min_throughput) =
      read_both_ways(arguments, "min-throughput", parse_size, "2g or 2g,800m");
  std::tie(gates.reads.min_iops, gates.writes.min_iops) =
      read_both_ways(arguments, "min-iops", parse_iops, "50000 or 50k,20k");
  std::tie(gates.reads.max_latency, gates.writes.max_latency) =
      read_both_ways(arguments, "max-latency", parse_latency, "2ms or 500us,2ms");
  if (gates.reads.min_throughput == gates.writes.min_throughput) {
    gates.min_throughput = gates.reads.min_throughput;
  }
  return gates;
}

Cpus read_cpus(const Arguments& arguments, const std::string& option) {
  const auto text = arguments.text(option);
  const auto cpus = text ? parse_cpu_list(*text) : Cpus();
  if (!cpus) {
    throw bad_input("--" + option + " takes a list of CPUs such as 2,4-7, not '" + *text + "'");
  }
  return *cpus;
}

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace nfsordma::cli
