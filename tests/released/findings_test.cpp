#include "doctor/cases.h"
#include "released/pins.h"

namespace nfsordma {
namespace {

TEST(Released, EveryFindingIdIsThere) {
  std::set<std::string> ids = doctor::all_finding_ids();
  const Ran literals = run({"grep", "-rhoE", R"("[a-z]+\.[a-z-]+")", source_path("src/analysis")});
  for (const std::string_view literal : words(literals.out)) {
    ids.insert(replace_all(literal, "\"", ""));
  }
  for (const std::string& id : pinned("finding-ids.txt")) {
    EXPECT_TRUE(ids.contains(id)) << id;
  }
}

}  // namespace
}  // namespace nfsordma
