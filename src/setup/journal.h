#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/handle.h"
#include "setup/plan.h"

namespace nfsordma::setup {

// `started` is on disk before the change is begun, so whatever a killed run may have changed is known.
enum class StepState { planned, started, done, reverted };
constexpr auto names(StepState /*unused*/) { return std::array{"planned", "started", "done", "reverted"}; }

struct JournalledChange {
  Change change;
  StepState state = StepState::planned;

  static void fields(auto& self, auto& field) {
    field.inlined(self.change);
    field("state", self.state);
  }
};

// One run of setup. Every later release must open it whole: add keys with `field.added`, and never rename or drop one.
struct Entry {
  unsigned id = 0;
  std::string version;
  std::string started;
  std::vector<std::string> command;
  bool temporary = true;
  std::vector<JournalledChange> changes;

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("nfsordma_version", self.version);
    field("started", self.started);
    field("command", self.command);
    field("temporary", self.temporary);
    field("changes", self.changes);
  }
};

// Under /run, so that the journal of a temporary change ends when the change does.
inline constexpr const char* temporary_journal = "/run/nfsordma/journal";

// A folder with a file for each entry. Holding one holds a lock, so two runs never interleave: plan after opening it.
class Journal {
 public:
  explicit Journal(std::string folder);

  unsigned next_id() const;
  void save(const Entry& entry) const;
  void remove(const Entry& entry) const;

 private:
  std::string path_of(const Entry& entry) const;

  std::string folder_;
  Fd lock_;
};

}  // namespace nfsordma::setup
