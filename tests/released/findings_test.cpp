#include "released/pins.h"

namespace nfsordma {
namespace {

TEST(Released, EveryFindingIdIsThere) {
  const Ran literals = run({"grep", "-rhoE", R"("[a-z]+\.[a-z-]+")", source_path("src")});
  for (const std::string& id : pinned("finding-ids.txt")) {
    EXPECT_THAT(words(literals.out), Contains('"' + id + '"'));
  }
}

}  // namespace
}  // namespace nfsordma
