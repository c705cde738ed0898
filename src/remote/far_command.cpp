#include "remote/far_command.h"

#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "base/version.h"
#include "remote/fan_out.h"

namespace nfsordma::remote {
namespace {

// Only a backstop. ssh notices a dead host sooner, and each step of the command has a deadline of its own.
constexpr Duration command_timeout = 15min;
constexpr std::size_t most_lines = 100'000;

}  // namespace

Json FarOutput::json() const {
  Json object = Json::parse(join(output, "\n"), nullptr, false);
  if (!object.is_object()) {
    throw cannot_test("nfsordma there printed no JSON: " + join(errors, "; "));
  }
  return object;
}

FarOutput run_far_command(const SshTarget& host, const std::vector<std::string>& arguments) {
  SshTarget watched = host;
  append(watched.options, {"-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=6"});
  const auto [ssh, release] = start_command(watched, arguments);
  FarOutput ran;
  if (!release.empty() && release != "nfsordma " + version()) {
    ran.errors.push_back(fmt::format("The installed {} ran there, and this host has {}.", release, version()));
  }
  const Deadline deadline(command_timeout);
  while (const auto line = ran.output.size() < most_lines ? ssh->channel().receive_line(deadline) : std::nullopt) {
    ran.output.push_back(*line);
  }
  ran.exit_status = ssh->wait(10s).value_or(-1);
  if (ran.exit_status < 0 || ran.exit_status > static_cast<int>(Exit::cannot_test)) {
    throw cannot_test(fmt::format("the command began on {}, and how it ended is not known: {}", host.destination,
                                  ssh->errors().text()),
                      "See: " + shell_command({"nfsordma", "setup", "status", "--ssh", host.destination}));
  }
  const std::string errors = ssh->errors().whole();
  for (const std::string_view line : split(errors, '\n')) {
    if (!trim(line).empty()) {
      ran.errors.emplace_back(line.substr(0, line.find_last_not_of('\r') + 1));
    }
  }
  return ran;
}

std::vector<FarResult> run_far_commands(const std::vector<SshTarget>& hosts,
                                        const std::vector<std::string>& arguments) {
  const auto run = [&](const SshTarget& host) {
    const FarOutput ran = run_far_command(host, arguments);
    if (contains(arguments, "--json")) {
      ran.json();
    }
    return encode(ran);
  };
  std::vector<FarResult> results;
  for (const ChildResult& child : on_each_host(hosts, run, most_together, command_timeout + 1min)) {
    results.push_back(
        {hosts[results.size()].destination, child.error ? FarOutput() : decode<FarOutput>(child.result), child.error});
  }
  return results;
}

Json json_of(const std::vector<FarResult>& results) {
  Json hosts = Json::array();
  for (const FarResult& result : results) {
    Json host{{"name", result.name}, {"exit_status", static_cast<int>(result.exit())}, {"error", Json()}};
    host.update(result.error ? Json{{"error", json_of(*result.error)}} : result.ran.json());
    host.erase("schema");
    hosts.push_back(std::move(host));
  }
  return {{"hosts", hosts}};
}

}  // namespace nfsordma::remote
