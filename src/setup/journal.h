#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "base/handle.h"
#include "setup/steps.h"

namespace nfsordma::setup {

// `started` is on disk before the change is begun, so whatever a killed run may have changed is known.
// `shared` is for what an earlier setup had made and this one needs too. It goes with the last of them to be undone.
enum class StepState { planned, started, done, reverted, shared };
constexpr auto names(StepState /*unused*/) { return std::array{"planned", "started", "done", "reverted", "shared"}; }

struct Change {
  Step step;
  std::string reason;
  StepState state = StepState::planned;
  std::function<void()> confirm;  // Throws if the step, once made, has not had its effect.

  // Whether its entry answers for it.
  bool is_held() const {
    return state != StepState::planned && state != StepState::reverted && !subject_of(step).empty();
  }

  static void fields(auto& self, auto& field) {
    field("step", self.step);
    field.derived("command", command_of(self.step));
    field("reason", self.reason);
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
  std::vector<Change> changes;

  bool was_cut_off() const;

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("nfsordma_version", self.version);
    field("started", self.started);
    field("command", self.command);
    field("temporary", self.temporary);
    field("changes", self.changes);
  }
};

// The newest version of that subject that any of the entries holds. Null if none does.
const Change* find_held(const std::vector<Entry>& entries, const std::string& subject);

// A file for each entry: under /var/lib, or for a temporary one under /run, so that it ends when its changes do.
class Journal {
 public:
  explicit Journal(std::string root = "") : root_(std::move(root)) {}

  // Waits for other runs, and keeps them out from here on. Read and plan only afterwards.
  void lock();

  // Oldest first.
  std::vector<Entry> entries() const;
  unsigned next_id() const;
  void save(const Entry& entry) const;
  void remove(const Entry& entry) const;

  std::string path_of(const Entry& entry) const;

 private:
  std::string directory(bool temporary) const;

  std::string root_;
  Fd lock_;
};

}  // namespace nfsordma::setup
