#include "target/target.h"

#include "support/support.h"

namespace nfsordma::target {
namespace {

TEST(Target, ASubdirectoryCannotLeadOutside) {
  EXPECT_EQ(parse_subdirectory("./a//b/"), "a/b");
  for (const char* text : {"..", "a/../../b", "/etc"}) {
    EXPECT_THAT(error_of([&] { parse_subdirectory(text); }), HasSubstr("exit 2")) << text;
  }
}

}  // namespace
}  // namespace nfsordma::target
