#pragma once

#include "base/process.h"
#include "trial/trial.h"

// The `run` command: the admin's own program, between two readings of a mount's counters.
namespace nfsordma::trial {

// The calls of one NFS operation.
struct OperationStats {
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t resent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  Duration queued{};  // Sums over all of them.
  Duration round_trip{};

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("calls", self.calls);
    field("resent", self.resent);
    field("sent_bytes", self.bytes_sent);
    field("received_bytes", self.bytes_received);
    field("queued_ns", self.queued);
    field("round_trip_ns", self.round_trip);
  }
};

struct WatchedCommand {
  std::vector<std::string> command;
  int exit_status = 0;  // As a shell gives it.
  std::string mount;
  std::string source;
  std::string mount_options;
  Duration elapsed{};
  Duration user_time{};  // Of the command, and of all that it waited for.
  Duration system_time{};
  mount::Proof proof;
  std::vector<OperationStats> operations;  // The commonest first.
  std::optional<counters::HostUsage> client_usage;
  std::optional<host::HostFacts> host;

  static void fields(auto& self, auto& field) {
    field("command", self.command);
    field("exit_status", self.exit_status);
    field("mount", self.mount);
    field("source", self.source);
    field("mount_options", self.mount_options);
    field.derived("transport", self.proof.transport);
    field("elapsed_ns", self.elapsed);
    field("user_cpu_ns", self.user_time);
    field("system_cpu_ns", self.system_time);
    field("proof", self.proof);
    field("operations", self.operations);
    field("client_usage", self.client_usage);
    field("client_host", self.host);
  }
};

// Throws, before the command starts, unless the path is on an NFS mount. After an interrupt it waits for the command to
// end, and still returns what it saw.
WatchedCommand watch_command(const std::string& path, const std::vector<std::string>& command,
                             std::optional<Transport> expected, Streams streams);

}  // namespace nfsordma::trial
