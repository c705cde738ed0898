#include "host/nfs_utils.h"

#include "doctor/cases.h"

// What doctor makes of the same files under different releases of nfs-utils.
namespace nfsordma::doctor {
namespace {

const std::string debian_11 = "ID=debian\nVERSION_ID=\"11\"\n";
const std::string debian_12 = "ID=debian\nVERSION_ID=\"12\"\n";
const std::string debian_13 = "ID=debian\nVERSION_ID=\"13\"\n";

class NfsUtils : public testing::Test {
 protected:
  NfsUtils() { host_.as_healthy(); }

  std::vector<std::string> complaints_on(const std::string& os_release) {
    return complaints(host_.file("/etc/os-release", os_release));
  }

  FakeHost host_;
};

TEST_F(NfsUtils, TheHostsOwnAnswerOutranksItsRelease) {
  const auto has_xprtsec = [&](const std::string& os_release) {
    return host::nfs_utils_has(host_.file("/etc/os-release", os_release).tree(), host::Feature::xprtsec);
  };
  EXPECT_EQ(has_xprtsec(debian_12), false);
  EXPECT_EQ(has_xprtsec("ID='debian'\nVERSION_ID='12'\n"), false);
  EXPECT_EQ(has_xprtsec("ID=ubuntu\nVERSION_ID=\"24.04\"\n"), true);
  EXPECT_EQ(has_xprtsec("ID=\"rocky\"\nID_LIKE=\"rhel centos\"\nVERSION_ID=\"9.4\"\n"), std::nullopt);
  EXPECT_EQ(has_xprtsec("ID=raspbian\nID_LIKE=debian\nVERSION_ID=3\n"), std::nullopt);
  host_.file("/nfsordma/nfs-utils-xprtsec", "yes");
  EXPECT_EQ(has_xprtsec(debian_12), true);
}

TEST_F(NfsUtils, TwoServerSectionsKeepTheirKeysInNewerReleases) {
  host_.file("/etc/nfsmount.conf", "[Server \"192.0.2.10\"]\nProto=rdma\n[Server \"192.0.2.11\"]\nProto=rdma\n")
      .file("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs port=20049,nofail\n");
  EXPECT_THAT(complaints_on(debian_12), Contains(HasSubstr("before 2.8.3 keeps one value")));
  EXPECT_THAT(complaints_on(debian_13), IsEmpty());
  EXPECT_THAT(complaints_on(debian_11), Not(Contains(HasSubstr("keeps one value"))));
  EXPECT_THAT(complaints_on("ID=\"rhel\"\nVERSION_ID=\"10.0\"\n"), IsEmpty());
}

TEST_F(NfsUtils, ANewExportOptionFailsOnlyWhereItIsUnknown) {
  exporting("/srv/a 192.0.2.0/24(rw,fsid=7,sign_fh)\n")(host_);
  EXPECT_THAT(complaints_on(debian_13), IsEmpty());
  host_.file("/nfsordma/nfs-utils-sign-fh", "no").file("/var/lib/nfs/etab", "");
  EXPECT_THAT(complaints_on(debian_13), Contains(HasSubstr("unknown keyword \"sign_fh\"")));
  for (const std::string option : {"xprtsec=none:tls", "reexport=auto-fsidnum"}) {
    exporting("/srv/a 192.0.2.0/24(rw,fsid=7," + option + ")\n")(host_);
    EXPECT_THAT(complaints_on(debian_13), IsEmpty());
    host_.file("/var/lib/nfs/etab", "");
    EXPECT_THAT(complaints_on(debian_12), Contains(HasSubstr("unknown keyword \"" + option)));
  }
}

TEST_F(NfsUtils, AnExportThatDemandsTlsOnlyWarnsBesideOneThatDoesNot) {
  exporting("/srv/a 192.0.2.0/24(fsid=7,xprtsec=mtls)\n/srv/b 192.0.2.0/24(fsid=8)\n")(host_);
  EXPECT_THAT(complaints_on(debian_13), ElementsAre(testing::StartsWith("warn export.tls")));
}

TEST_F(NfsUtils, WithoutDropInsOneCommandMayAddTheListenerButNotTwo) {
  const std::string command = "ExecStartPost=/bin/sh -c 'echo rdma 20049 >/proc/fs/nfsd/portlist'\n";
  host_.file("/etc/nfs.conf", "")
      .remove("/etc/nfs.conf.d")
      .file("/etc/systemd/system/nfs-server.service.d/a.conf", command);
  EXPECT_THAT(complaints_on(debian_11), IsEmpty());
  host_.file("/etc/systemd/system/nfs-server.service.d/b.conf", command);
  EXPECT_THAT(complaints_on(debian_11), ElementsAre(testing::StartsWith("warn listener.hook")));
}

TEST_F(NfsUtils, Debian11TakesTheListenerFromEtcDefaultAlone) {
  EXPECT_THAT(complaints_on(debian_11), Contains(HasSubstr("that this release of nfs-utils does not read")));
  host_.file("/etc/nfs.conf", "")
      .remove("/etc/nfs.conf.d")
      .file("/etc/default/nfs-kernel-server", "RPCNFSDOPTS=\"--rdma=20049 -N 2\"\n");
  EXPECT_THAT(complaints_on(debian_11), IsEmpty());
  EXPECT_THAT(complaints_on(debian_12), Contains(HasSubstr("does not pass on")));
  host_.file("/proc/fs/nfsd/portlist", "tcp 2049\n");
  EXPECT_THAT(complaints_on(debian_11), ElementsAre(HasSubstr("/etc/default/nfs-kernel-server asks for RDMA, but")));
  host_.file("/etc/default/nfs-kernel-server", "RPCNFSDARGS=\"--rdma=20049\"\n");
  EXPECT_THAT(complaints_on(debian_11), Contains(HasSubstr("does not pass on")));
}

TEST_F(NfsUtils, NfsdctlMayHaveFailedToMakeTheListener) {
  host_.file("/proc/fs/nfsd/portlist", "tcp 2049\n");
  EXPECT_THAT(complaints_on(debian_12), ElementsAre(Not(HasSubstr("nfsdctl"))));
  host_.file("/usr/lib/systemd/system/nfs-server.service", "ExecStart=/usr/sbin/nfsdctl autostart\n");
  EXPECT_THAT(complaints_on(debian_13), Contains(HasSubstr("nfsdctl may have failed")));
}

}  // namespace
}  // namespace nfsordma::doctor
