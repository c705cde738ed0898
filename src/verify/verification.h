#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/finding.h"
#include "mount/nfs_mounts.h"

namespace nfsordma::verify {

struct VerifiedMount {
  mount::NfsMount mount;
  std::optional<std::string> asked;     // The options, and
  std::optional<std::string> asked_in;  // the file and line that give them.
  bool answered = false;
  std::optional<std::string> named_directory;  // Where in it the path leads that the user named, if any does.

  static void fields(auto& self, auto& field) {
    field.derived("path", self.mount.path());
    field.derived("source", self.mount.counters.source);
    field.derived("transport", self.mount.transport());
    field.derived("connections", self.mount.connections());
    field.derived("nfs_version", self.mount.version());
    field.derived("options", self.mount.options.text());
    field("asked_options", self.asked);
    field("asked_in", self.asked_in);
    field.derived("shared_with", self.mount.shared_with);
    field.derived("shared_with_count", self.mount.sharers);
    field("answered", self.answered);
  }
};

struct Verification {
  std::vector<VerifiedMount> mounts;
  std::vector<doctor::Finding> findings;

  // Unlike doctor's, a transport that could not be proved is no success.
  Exit exit_status() const;

  static void fields(auto& self, auto& field) {
    field("mounts", self.mounts);
    field("findings", self.findings);
  }
};

// The mounts that hold these paths and those beneath them, or with no path all NFS mounts. It writes nothing, and
// triggers no automount but those named.
Verification verify(const std::vector<std::string>& paths, std::optional<Transport> expected,
                    const host::Tree& tree = {});

}  // namespace nfsordma::verify
