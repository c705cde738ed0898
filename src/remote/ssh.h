#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/channel.h"
#include "base/process.h"

// Starts nfsordma on another host, through the user's own ssh and its configuration.
namespace nfsordma::remote {

struct SshTarget {
  std::string destination;  // [USER@]HOST
  std::string program = "nfsordma";
  Duration connect_timeout = 15s;
  std::vector<std::string> options;  // Ours, never the user's.
  bool may_be_file = false;          // The user may have meant a file that lists hosts.

  // The portable program to send if the host has no `program`, and whom to tell of the hosts that got it.
  std::optional<std::string> own_copy;
  std::function<void(const std::string& hosts)> on_sent = [](const std::string& /*hosts*/) {};
};

// Throws unless ssh can take it only for a host.
void require_destination(const std::string& destination);

// The destination cannot pass for an option, nor an argument for more than one word.
std::vector<std::string> ssh_command(const SshTarget& target, const std::vector<std::string>& far_command);

// One run of ssh. Its channel is the far command's standard input and output.
class Ssh : NonMovable {
 public:
  Ssh(const SshTarget& target, const std::vector<std::string>& far_command);
  ~Ssh();

  Channel& channel() { return *channel_; }
  const Capture& errors() const { return errors_; }
  std::optional<int> wait(Duration time) { return child_->wait(Deadline(time)); }

  // For the first words from there. It leaves time to type a password.
  Deadline deadline_to_begin() const { return Deadline(patience_); }

 private:
  Duration patience_;
  Capture errors_;
  std::optional<Child> child_;
  std::optional<Channel> channel_;
};

// These two send the target's own copy if the host has no nfsordma, and throw unless it then runs.

// `has_greeted` reads the agent's first words.
std::unique_ptr<Ssh> start_agent(const SshTarget& target, const std::function<bool(Ssh&)>& has_greeted);

struct StartedCommand {
  std::unique_ptr<Ssh> ssh;  // What is left of its output is the command's own.
  std::string release;       // As --version prints it there.
};

StartedCommand start_command(const SshTarget& target, const std::vector<std::string>& arguments);

}  // namespace nfsordma::remote
