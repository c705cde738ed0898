#include "host/system.h"

#include "base/files.h"
#include "support/fake_host.h"

namespace nfsordma::host {
namespace {

TEST(System, UnitNamesAreEscapedAsSystemdEscapesThem) {
  EXPECT_EQ(unit_name_for("/mnt/a b/c-d%é"), R"(mnt-a\x20b-c\x2dd\x25\xc3\xa9)");
  EXPECT_EQ(unit_name_for("/.hidden/x.y"), R"(\x2ehidden-x.y)");
}

TEST(Tree, ACopysLinksNeverLeadOutOfIt) {
  FakeHost host;
  host.link("/etc/fstab", "/etc/passwd")
      .link("/etc/exports", "../../../../../../../etc/passwd")
      .link("/etc/loop", "loop")
      .file("/etc/passwd", "its own");
  EXPECT_EQ(host.tree().read("/etc/fstab"), "its own");
  EXPECT_EQ(host.tree().read("/etc/exports"), "its own");
  EXPECT_EQ(host.tree().peek("/etc/loop"), std::nullopt);
  EXPECT_THAT(error_of([&] { host.tree().read("/etc/hosts"); }), HasSubstr("the saved tree has no /etc/hosts"));
}

}  // namespace
}  // namespace nfsordma::host
