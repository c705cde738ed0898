#include "base/files.h"
#include "counters/mountstats.h"
#include "host/mount_table.h"
#include "support/fake_host.h"
#include "support/support.h"

namespace nfsordma::host {
namespace {

std::vector<counters::MountCounters> mountstats_sample(const std::string& name) {
  return counters::parse_mountstats(read_file(fixture_path("mountstats/" + name)));
}

TEST(Mountstats, EverySampleHasItsConnections) {
  const auto names = list_directory(fixture_path("mountstats"));
  ASSERT_THAT(names, Not(IsEmpty()));
  for (const std::string& name : names) {
    const auto mounts = mountstats_sample(name);
    ASSERT_THAT(mounts, Not(IsEmpty())) << name;
    EXPECT_EQ(mounts.back().connections.size(), name == "v3-rdma-nconnect3.txt" ? 3U : 1U) << name;
  }
}

TEST(Mountstats, ReadsTheCountersOfAnRdmaMount) {
  const counters::MountCounters mount = mountstats_sample("v3-rdma-after-32m-read-16m-written.txt").at(0);
  EXPECT_EQ(mount.source, "192.0.2.1:/srv/x");
  EXPECT_EQ(mount.bytes_read, 32_MiB);
  EXPECT_EQ(mount.bytes_written, 16_MiB);
  EXPECT_EQ(mount.connections.at(0).protocol, "rdma");
  EXPECT_EQ(mount.connections.at(0).connects, 1U);
  EXPECT_EQ(mount.connections.at(0).calls, 204U);
  EXPECT_EQ(mount.connections.at(0).bytes_placed, 32_MiB);
  EXPECT_EQ(mount.operation("WRITE").bytes_sent, 16784384U);
  EXPECT_EQ(mount.operation("READ_PLUS").calls, 0U);
}

TEST(Mountstats, SeesThroughAMountThatAskedForRdma) {
  EXPECT_EQ(mountstats_sample("v42-asked-rdma-got-tcp.txt").at(1).connections.at(0).protocol, "tcp");
}

TEST(Mountstats, UnescapesPaths) {
  EXPECT_EQ(mountstats_sample("invented-older-kernel-20-fields.txt").at(0).path, "/mnt/fast data");
}

TEST(Mountstats, NeverGuessesAtACounter) {
  EXPECT_THAT(
      error_of([] {
        counters::parse_mountstats("device a:/b mounted on /c with fstype nfs statvers=1.1\n\txprt:\trdma 0 0 1\n");
      }),
      HasSubstr("cannot read this line of mountstats"));
}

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
