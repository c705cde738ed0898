#include "analysis/assessment.h"
#include "doctor/cases.h"
#include "released/pins.h"

namespace nfsordma {
namespace {

TEST(Released, EveryFindingIdIsThere) {
  std::set<std::string> ids = doctor::all_finding_ids();
  for (const analysis::RunRule& rule : analysis::run_rules()) {
    ids.insert(rule.id);
  }
  for (const std::string& id : pinned("finding-ids.txt")) {
    EXPECT_TRUE(ids.contains(id)) << id;
  }
}

}  // namespace
}  // namespace nfsordma
