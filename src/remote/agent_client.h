#pragma once

#include <optional>
#include <string>

#include "base/address.h"
#include "base/channel.h"
#include "base/process.h"
#include "counters/host_usage.h"
#include "link/test.h"
#include "remote/protocol.h"
#include "survey/storage.h"

namespace nfsordma::remote {

struct SshTarget {
  std::string destination;  // [USER@]HOST
  std::string program = "nfsordma";
  Duration connect_timeout = 15s;
  std::vector<std::string> options;  // Ours, never the user's.
};

// The ssh command line. The destination cannot pass for an option, nor the program for more than one word.
std::vector<std::string> ssh_command(const SshTarget& target, bool may_prompt);

// Our connection to the far side, which has greeted us. Closing it ends the far side too.
class AgentClient : NonMovable {
 public:
  // Starts `nfsordma agent` through the user's own ssh and its configuration.
  explicit AgentClient(const SshTarget& target);

  // Reaches `nfsordma link --listen`.
  explicit AgentClient(const Address& listener);

  ~AgentClient();

  // The far host, and its port that has this address. Only over ssh.
  host::HostFacts facts(const Address& address);

  // All that `doctor` reads of the far host. Only over ssh.
  std::vector<host::TreeEntry> recording();

  // These need ssh too.
  std::optional<survey::StorageFacts> storage(const std::string& export_path, const std::string& client);
  counters::HostUsage usage(const counters::CounterSource& counter_source);
  stats::Measurement disk(const DiskTest& test);
  void start_perftest(const link::Test& test, const std::string& device);
  // Returns what perftest's server printed as errors.
  std::string stop_perftest();
  Introduction introduction(const std::string& server);

  // Tells the agent, now and then, that we are still here. It may be called beside a child that reads usage.
  void keep_alive();

  Channel& channel() { return *channel_; }

  std::string ssh_output() const { return ssh_errors_.text(); }
  bool refuses_forwarding() const;

 private:
  bool await_greeting(const Deadline& deadline);
  Json ask(const Json& request, Duration timeout);

  Capture ssh_errors_;
  std::optional<Child> ssh_;
  std::optional<Channel> channel_;
  Clock::time_point last_sign_ = Clock::now();
};

}  // namespace nfsordma::remote
