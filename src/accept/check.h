#pragma once

#include <deque>

#include "accept/files.h"
#include "host/mount_options.h"

namespace nfsordma::accept {

enum class Status { pass, fail, not_provoked, skipped };
constexpr auto names(Status /*unused*/) { return std::array{"pass", "fail", "not_provoked", "skipped"}; }

// `server` stands for all that RDMA and TCP have in common.
enum class Culprit { rdma, server };
constexpr auto names(Culprit /*unused*/) { return std::array{"rdma", "server"}; }

struct CheckResult {
  Status status = Status::pass;
  std::string summary;
  std::string id;
  std::optional<std::string> version;  // Of NFS.
  std::optional<std::string> host;     // Of --hosts.
  std::optional<Culprit> culprit;
  bool has_timed_out = false;
  bool was_prevented = false;  // It was skipped although it applies, so the mount cannot be accepted.
  Duration elapsed{};

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("nfs_version", self.version);
    field("host", self.host);
    field("status", self.status);
    field("summary", self.summary);
    field("at_fault", self.culprit);
    field("timed_out", self.has_timed_out);
    field("prevented", self.was_prevented);
    field("elapsed_ns", self.elapsed);
  }
};

inline CheckResult passed(std::string summary) { return {Status::pass, std::move(summary)}; }
inline CheckResult not_provoked(std::string summary) { return {Status::not_provoked, std::move(summary)}; }
inline CheckResult skipped(std::string summary) { return {Status::skipped, std::move(summary)}; }
inline CheckResult prevented(std::string summary, std::string id = "") {
  return {.status = Status::skipped, .summary = std::move(summary), .id = std::move(id), .was_prevented = true};
}

// Where a check runs.
struct Site {
  LocalFiles& here;
  Files& peer;
  std::string file;  // A name of this check's own. It may add to that for more.
  host::MountOptions options;
  std::deque<Wire> proofs;  // A pass rests on these, so nobody else may have used the connection meanwhile.

  std::string version() const { return options.version().value_or(""); }
  // Integrity and privacy wrap the whole message, so its data gets no chunk of its own (RFC 8166, section 8.2.2.3).
  bool is_wrapped() const { return options.value("sec") == "krb5i" || options.value("sec") == "krb5p"; }
  const Wire& proof(Wire wire) { return proofs.emplace_back(std::move(wire)); }
};

// A check throws if it fails. Otherwise it says what it has proved, or why it could not.
struct Check {
  const char* id;
  const char* oldest_version;
  CheckResult (*run)(Site& at);
};

// The shapes of RPC-over-RDMA's messages, for each NFS version.
std::vector<Check> shape_checks();

// What applications rely on, for the mount that is being accepted.
std::vector<Check> semantic_checks();

// That each of its connections is up, is RDMA, and carries its share.
Check paths_check();

}  // namespace nfsordma::accept
