#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "setup/steps.h"

// Planning only reads the host. A plan for a host that is already set up has no changes.
namespace nfsordma::setup {

struct Change {
  Step step;
  std::string reason;

  static void fields(auto& self, auto& field) {
    field("step", self.step);
    field.derived("command", command_of(self.step));
    field("reason", self.reason);
  }
};

struct Plan {
  std::vector<Change> changes;
  std::string outcome;             // What holds once they are made, as a sentence.
  std::vector<std::string> notes;  // What the admin should know first.

  // Why it cannot work on this host as it stands. A dry run still shows the changes.
  std::optional<Error> obstacle;

  // Runs a check, and keeps the first "could not" that any throws.
  void require(const auto& check) {
    try {
      if (!obstacle) {
        check();
      }
    } catch (const Error& error) {
      if (error.exit() != Exit::cannot_test) {
        throw;
      }
      obstacle = error;
    }
  }

  // Adds a change unless `loaded_as` is loaded, or built in.
  void load_module(const std::string& name, const std::string& loaded_as, const std::string& reason);
  void require_program(const std::string& name, const std::string& debian_package, const std::string& rhel_package);
};

Plan plan_rxe(const std::string& netdev);

struct ExportRequest {
  std::string path;
  std::string clients;
  std::string options;  // On top of mounts/export.options.
};

Plan plan_server(const std::optional<ExportRequest>& request, std::uint16_t port);

// `options` go on top of mounts/mount.options.
Plan plan_client(const ExportName& source, const std::string& path, const std::string& options);

}  // namespace nfsordma::setup
