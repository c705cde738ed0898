#include "base/files.h"
#include "host/mount_table.h"
#include "support/fake_host.h"
#include "support/support.h"

namespace nfsordma::host {
namespace {

TEST(MountOptions, TheRightmostTransportWins) {
  EXPECT_EQ(MountOptions("proto=rdma,port=20049,tcp").protocol(), "tcp");
  EXPECT_EQ(MountOptions("tcp,rdma").protocol(), "rdma");
  EXPECT_EQ(MountOptions("proto=rdma6,mountproto=tcp").protocol(), "rdma");
  EXPECT_EQ(MountOptions("port=20049").protocol(), std::nullopt);
}

TEST(MountOptions, ReadsEverySpellingOfTheVersion) {
  EXPECT_EQ(MountOptions("nfsvers=4,minorversion=1").version(), "4.1");
  EXPECT_EQ(MountOptions("vers=4.2,v3").version(), "3");
  EXPECT_EQ(MountOptions("mountvers=3").version(), std::nullopt);
}

TEST(MountOptions, AQuotedCommaDoesNotSplit) {
  const MountOptions options("context=\"a,rdma,b\",ro");
  EXPECT_FALSE(options.protocol());
  EXPECT_TRUE(options.has("ro"));
  EXPECT_THAT(error_of([] { MountOptions("context=\"a,ro"); }), HasSubstr("exit 2"));
}

TEST(MountTable, FindsTheMountOnTop) {
  const auto table =
      read_mount_table(FakeHost()
                           .file("/proc/self/mountinfo",
                                 "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                 "2 1 0:40 / /mnt/a\\040b rw - autofs systemd-1 rw\n"
                                 "3 2 0:41 / /mnt/a\\040b rw - nfs4 192.0.2.1:/x rw,vers=4.2,proto=rdma\n")
                           .tree());
  EXPECT_EQ(mount_holding(table, "/mnt/a b/c")->options.protocol(), "rdma");
  EXPECT_EQ(mount_holding(table, "/mnt/a bc")->type, "ext4");
}

TEST(ExportName, KnowsAnExportFromAPath) {
  EXPECT_EQ(ExportName::parse("[2001:db8::1]:/srv/a:b/").text(), "[2001:db8::1]:/srv/a:b");
  EXPECT_EQ(ExportName::parse("nas:/").path, "/");
  for (const char* text : {"/mnt/a:/b", "./a:/b", "nas", "nas:export", ":/srv", "2001:db8::1:/srv"}) {
    EXPECT_FALSE(ExportName::match(text)) << text;
  }
}

TEST(Identity, ReadsNumbersAndNames) {
  EXPECT_EQ(Identity::parse("54321"), (Identity{54321, 54321}));
  EXPECT_EQ(Identity::parse("root:7"), (Identity{0, 7}));
  for (const char* text : {"", "-1", "4294967295", "1:", "1:2:3"}) {
    EXPECT_THAT(error_of([&] { Identity::parse(text); }), HasSubstr("exit 2")) << text;
  }
}

}  // namespace
}  // namespace nfsordma::host
