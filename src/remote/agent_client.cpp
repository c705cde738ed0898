#include "remote/agent_client.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/ranges.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/version.h"

namespace nfsordma::remote {
namespace {

constexpr Duration answer_timeout = 20s;
constexpr Duration usage_timeout = 5s;  // A trial waits for it.
constexpr Duration prompt_timeout = 120s;
constexpr int command_not_found = 127;

Error ssh_failure(const SshTarget& target, std::optional<int> status, const std::string& output) {
  if (status == command_not_found) {
    return cannot_test(fmt::format("{} has no '{}' on its PATH", target.destination, target.program),
                       "Install nfsordma there, or say where it is with --agent-path.");
  }
  const std::string message = fmt::format("cannot start nfsordma on {} through ssh: {}", target.destination,
                                          output.empty() ? "ssh ended and printed nothing" : output);
  const std::string fix =
      "This must work first: " + shell_command({"ssh", target.destination, target.program, "--version"});
  return {mentions(output, {"Could not resolve hostname"}) ? Exit::bad_input : Exit::cannot_test, message, fix};
}

Fd connect_to_listener(const Address& listener) {
  try {
    return tcp_connect(listener, Deadline(10s));
  } catch (const Error& error) {
    throw cannot_test(error.what(),
                      "Run `nfsordma link --listen` on that host first, or add --ssh HOST to have it started.");
  }
}

}  // namespace

std::vector<std::string> ssh_command(const SshTarget& target, bool may_prompt) {
  if (target.destination.empty() || target.destination.starts_with('-') || words(target.destination).size() != 1) {
    throw bad_input(fmt::format("'{}' is not an ssh destination", target.destination),
                    "Write --ssh HOST or --ssh USER@HOST.");
  }
  std::vector<std::string> command{"ssh", "-T", "-o", fmt::format("ConnectTimeout={}", target.connect_timeout / 1s)};
  if (!may_prompt) {
    command.insert(command.end(), {"-o", "BatchMode=yes"});
  }
  append(command, target.options);
  command.insert(command.end(), {"--", target.destination, shell_command({target.program, "agent"})});
  return command;
}

AgentClient::AgentClient(const SshTarget& target) {
  const bool may_prompt = ::isatty(STDIN_FILENO) != 0;
  auto [ours, theirs] = socket_pair();
  ssh_.emplace(ssh_command(target, may_prompt), Streams{theirs.get(), theirs.get(), ssh_errors_.descriptor()});
  theirs = Fd();
  channel_.emplace(std::move(ours), "nfsordma on " + target.destination);
  if (!await_greeting(Deadline(may_prompt ? prompt_timeout : answer_timeout))) {
    const auto status = ssh_->wait(Deadline(2s));
    throw ssh_failure(target, status, ssh_errors_.text());
  }
}

AgentClient::AgentClient(const Address& listener)
    : channel_(std::in_place, connect_to_listener(listener), listener.text()) {
  if (!await_greeting(Deadline(answer_timeout))) {
    throw cannot_test(fmt::format("what listens on {} is not nfsordma", listener.text()));
  }
}

AgentClient::~AgentClient() {
  channel_.reset();
  try {
    if (ssh_) {
      ssh_->wait(Deadline(2s));
    }
  } catch (const std::exception&) {
    // Interrupted: the child's own destructor ends it.
  }
}

// Skips whatever the far side's login scripts print first.
bool AgentClient::await_greeting(const Deadline& deadline) {
  while (const auto line = channel_->receive_line(deadline)) {
    if (const std::size_t start = line->find("{\"nfsordma\":"); start != std::string::npos) {
      Json greeting = parse_json(line->substr(start));
      if (greeting["protocol"] != protocol_version) {
        throw cannot_test(fmt::format("{} is release {}, which cannot work with this one, {}", channel_->peer(),
                                      decode<std::string>(greeting["nfsordma"], "nfsordma"), version()),
                          "Install the same release on both hosts.");
      }
      return true;
    }
    if (deadline.passed()) {
      break;
    }
  }
  return false;
}

void AgentClient::keep_alive() {
  if (Clock::now() - last_sign_ > agent_patience / 10) {
    last_sign_ = Clock::now();
    try {
      channel_->send(Json::object());
    } catch (const Error&) {
      // The next request reports that the agent has gone.
    }
  }
}

Json AgentClient::ask(const Json& request, Duration timeout) {
  channel_->send(request);
  return channel_->receive(Deadline(timeout));
}

host::HostFacts AgentClient::facts(const Address& address) {
  return decode<host::HostFacts>(ask({{"facts", address.host()}}, answer_timeout));
}

std::vector<host::TreeEntry> AgentClient::recording() {
  return decode<std::vector<host::TreeEntry>>(ask({{"tree", true}}, answer_timeout)["paths"], "paths");
}

std::optional<survey::StorageFacts> AgentClient::storage(const std::string& export_path, const std::string& client) {
  Json reply = ask({{"storage", export_path}, {"client", client}}, answer_timeout);
  return decode<std::optional<survey::StorageFacts>>(reply["storage"], "storage");
}

counters::HostUsage AgentClient::usage(const counters::CounterSource& counter_source) {
  return decode<counters::HostUsage>(counters::from_peer(ask({{"vitals", encode(counter_source)}}, usage_timeout)));
}

stats::Measurement AgentClient::disk(const DiskTest& test) {
  const Duration timeout = test.job.warmup + test.job.time + 2 * test.timeout + answer_timeout;
  return decode<stats::Measurement>(ask({{"disk", encode(test)}}, timeout));
}

void AgentClient::start_perftest(const link::Test& test, const std::string& device) {
  ask({{"perftest", encode(test)}, {"device", device}}, answer_timeout);
}

std::string AgentClient::stop_perftest() {
  return decode<std::string>(ask({{"stop", true}}, answer_timeout).value("errors", Json()), "errors");
}

Introduction AgentClient::introduction(const std::string& server) {
  return decode<Introduction>(ask({{"introduce", server}}, 3 * answer_timeout));
}

bool AgentClient::refuses_forwarding() const { return mentions(ssh_output(), {"open failed", "local forwarding"}); }

}  // namespace nfsordma::remote
