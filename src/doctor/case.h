#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "doctor/finding.h"
#include "mount/statfs_mounts.h"
#include "survey/probe.h"
#include "survey/survey.h"

namespace nfsordma::doctor {

// One host, and what is asked about it.
struct Case {
  const survey::Survey& host;
  End end = End::local;
  bool is_server = false;
  bool is_client = false;
  const survey::Probe* probe = nullptr;   // From the client to the server, whichever of them this is.
  const survey::Survey* other = nullptr;  // The other of the two, if it is known.

  // For the rules about mounts.
  Fact<std::vector<mount::StatfsResult>> answers;
  std::optional<std::set<std::string>> only_mounts;
  std::optional<Transport> expected;
  Status if_not_mounted = Status::warn;
  Status if_starting = Status::warn;

  mutable std::optional<std::vector<std::string>> known_path;  // Of nfs_path, which takes long with many exports.

  // These four describe the probe's path, and are empty where it is not known.
  std::string own_address() const;
  std::string other_address() const;
  std::string netdev() const;
  std::string server_netdev() const;  // Only where this host is the client.
  // The NFS server's: the one that was probed, or else the one in nfs.conf.
  std::uint16_t rdma_port() const;
  // The interfaces that NFS takes, with those beneath them: by the probe, or else by the host's mounts and exports.
  // Empty if that is not known.
  const std::vector<std::string>& nfs_path() const;
  // The RDMA ports on that path, or else all.
  std::vector<survey::SurveyedPort> ports_in_use() const;
  std::vector<survey::SurveyedPort> cards_in_use() const;  // Those that are hardware, and active.
  bool is_in_use(const host::RdmaPort& port) const;
  bool has_address(const host::RdmaPort& port) const;
  // A fault of a port that NFS does not use, or that nothing can, is only a warning.
  Status severity(const host::RdmaPort& port) const;
  // Whether the probe or a mount has just had an answer over RDMA through that port. A refusal counts on RoCE.
  bool has_carried_rdma(const host::RdmaPort& port) const;
  // The probe, where this is the client.
  const survey::Probe* own_probe() const { return end == End::local ? probe : nullptr; }
  bool asks_about(const std::string& mount_point) const { return !only_mounts || only_mounts->contains(mount_point); }
  std::vector<std::reference_wrapper<const mount::NfsMount>> mounts() const;  // Those that it asks about.
  const config::MountRequest* request_for(const mount::NfsMount& mount) const;
};

// The addresses of a multipath client's localports: "A~B" lists them, and "A-B" is a range, of which these are the
// ends.
std::vector<std::string> local_addresses(const host::MountOptions& options);

}  // namespace nfsordma::doctor
