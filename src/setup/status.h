#pragma once

#include <vector>

#include "setup/plan.h"

namespace nfsordma::setup {

struct CheckedChange {
  Change change;
  Standing standing;

  static void fields(auto& self, auto& field) {
    field.inlined(self.change);
    field("condition", self.standing.condition);
    field("detail", self.standing.detail);
  }
};

// One journal entry, against the host as it is now.
struct SetupStatus {
  Entry entry;
  std::vector<CheckedChange> changes;  // Those that it still answers for.

  bool is_partly_undone() const;
  bool has_drifted() const;

  static void fields(auto& self, auto& field) {
    field.derived("id", self.entry.id);
    field.derived("started", self.entry.started);
    field.derived("command", self.entry.command);
    field.derived("temporary", self.entry.temporary);
    field.derived("cut_off", self.entry.was_cut_off());
    field.derived("partly_undone", self.is_partly_undone());
    field.derived("drifted", self.has_drifted());
    field("changes", self.changes);
  }
};

std::vector<SetupStatus> read_status(const Situation& situation);

}  // namespace nfsordma::setup
