#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/finding.h"
#include "host/tree.h"
#include "survey/probe.h"

namespace nfsordma::doctor {

enum class Role { server, client };
constexpr auto names(Role /*unused*/) { return std::array{"server", "client"}; }

// A row of the table that sets both ends side by side.
struct Pairing {
  std::string what;
  std::string client;
  std::string server;

  static void fields(auto& self, auto& field) {
    field("what", self.what);
    field("client", self.client);
    field("server", self.server);
  }
};

// These two are what an admin asks first.
struct NfsdSummary {
  std::optional<std::uint64_t> threads;
  std::optional<std::uint64_t> credits;
  std::optional<std::uint64_t> max_block_size;

  static void fields(auto& self, auto& field) {
    field("threads", self.threads);
    field("rdma_credits", self.credits);
    field("max_block_size_bytes", self.max_block_size);
  }
};

struct MountSummary {
  std::string path;
  std::string transport;
  std::string version;
  unsigned connections = 0;
  std::optional<std::uint64_t> read_size;
  std::optional<std::uint64_t> write_size;
  std::optional<std::uint64_t> read_ahead;
  std::optional<std::uint64_t> reconnects;

  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("transport", self.transport);
    field("nfs_version", self.version);
    field("connections", self.connections);
    field("rsize_bytes", self.read_size);
    field("wsize_bytes", self.write_size);
    field("read_ahead_bytes", self.read_ahead);
    field("reconnects", self.reconnects);
  }
};

// What a host is like, by name, for a table of many.
using Traits = std::vector<std::pair<std::string, std::string>>;

struct Diagnosis {
  std::vector<Role> roles;
  std::vector<Finding> findings;
  std::vector<Pairing> ends;
  std::optional<nfs::ServerFacts> server;
  std::optional<NfsdSummary> nfsd;  // Of the server that was checked, if it runs.
  std::vector<MountSummary> mounts;
  Traits traits;
  bool probe_was_blind = false;       // A probe was asked for, and this host could not make it over RDMA.
  std::vector<std::string> not_made;  // The ids of the checks that the command line asked for, and did not get.
  bool has_checked_server = false;    // Its own configuration, as --ssh does.

  Exit exit_status() const;

  static void fields(auto& self, auto& field) {
    field("roles", self.roles);
    field("findings", self.findings);
    field("ends", self.ends);
    field("nfs_server", self.server);
    field("nfsd", self.nfsd);
    field("mounts", self.mounts);
    field("not_made", self.not_made);
    field("server_checked", self.has_checked_server);
  }
};

struct Inquiry {
  std::optional<Role> role;  // Else it is told from what the host has.
  std::optional<survey::ProbeRequest> probe;
  std::optional<host::Tree> server;
  std::string why_no_server;        // If it was asked for.
  std::optional<Duration> timeout;  // For the calls on mounts.
  std::vector<std::string> ignored;
};

// What it finds out beside files goes into the tree's recording too, so a saved tree needs no inquiry.
Diagnosis diagnose(const host::Tree& tree, const Inquiry& inquiry);

}  // namespace nfsordma::doctor
