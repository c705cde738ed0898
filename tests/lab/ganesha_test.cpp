#include <fmt/format.h>

#include "base/text.h"
#include "lab/lab.h"

// A second server, which shares no code with Linux's.
namespace nfsordma::lab {
namespace {

const std::string briefly =
    " --profile quick --workload randread-4k --workload write-1m --rounds 2 --time 300ms --size 8m";

class Ganesha : public StockLab {
 protected:
  void SetUp() override {
    StockLab::SetUp();
    server("systemctl stop nfsdcld nfs-server && install -d -o nobody /srv/export");
    lab_script("install server nfs-ganesha nfs-ganesha-vfs");
    on_both("systemctl stop nfs-ganesha && nfsordma setup rxe eth1", "nfsordma setup rxe eth1");
  }

  static void start(const std::string& program, const std::string& core, const std::string& exported,
                    const std::string& more = "") {
    const std::string configuration = fmt::format(
        "NFS_CORE_PARAM {{ Enable_NLM = false; Enable_RQUOTA = false; {} }} NFSv4 {{ Graceless = true; Lease_Lifetime "
        "= 40; }} "
        "EXPORT {{ Export_Id = 1; Path = /srv/export; Pseudo = /srv/export; Access_Type = RW; {} "
        "SecType = sys; Anonymous_Uid = 65534; Anonymous_Gid = 65534; FSAL {{ Name = VFS; }} }} {}",
        core, exported, more);
    server(fmt::format(
        "echo {} >/root/ganesha.conf && mkdir -p /run/ganesha /var/lib/nfs/ganesha && systemd-run --unit=ganesha "
        "{} -F -f /root/ganesha.conf -L /root/log -p /run/ganesha/ganesha.pid",
        shell_word(configuration), program));
    server(
        "for try in $(seq 100); do grep -qs 'NFS SERVER INITIALIZED' /root/log && exit; sleep 0.5; done; cat "
        "/root/log; exit 1");
  }

  static void expect_intact_io(const std::string& how) {
    const Ran ran = on_client("nfsordma io " + the_export +
                              " --rw randrw --bs 70001 --depth 8 --size 4m --time 500ms --verify --json " + how);
    ASSERT_TRUE(succeeded(ran)) << how;
    EXPECT_EQ(ran.json()["results"][0]["proof"]["status"], "proved") << how;
  }

  static Json proved_comparison(const std::string& more) {
    const Ran ran = on_client("nfsordma compare " + the_export + briefly + " --json " + more);
    EXPECT_TRUE(succeeded(ran));
    Json record = ran.json();
    EXPECT_THAT(record["trials"], Not(IsEmpty()));
    for (const Json& trial : record["trials"]) {
      EXPECT_EQ(trial["proof"]["status"], "proved") << trial["proof"];
    }
    return record;
  }
};

TEST_F(Ganesha, SlowServesEveryClientOverTcp) {
  start("ganesha.nfsd", "", "Transports = TCP;");
  for (const char* how :
       {"--client native --vers 3", "--client native --vers 4.1", "--client libnfs", "--vers 3", "--vers 4.1"}) {
    expect_intact_io(std::string("--proto tcp ") + how);
  }
  const Ran doctor = on_client("nfsordma doctor " + the_export + " --ssh server");
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("No NFS server listens on RDMA"), HasSubstr("serves NFS with Ganesha")));
  EXPECT_TRUE(refused(on_server("nfsordma setup server"), 3, "Ganesha"));
  client("mkdir /mnt/a && mount -o vers=4.1 " + the_export +
         " /mnt/a && nfsordma verify /mnt/a --expect tcp --data && umount /mnt/a");

  Json facts = proved_comparison("--mount proto=tcp,vers=3 --mount proto=tcp,vers=4.1 --out run")["nfs_server"];
  EXPECT_EQ(facts["export"]["lease_ns"], Duration(40s).count());
  EXPECT_EQ(facts["export"]["security_flavours"], Json{"sys"});
  EXPECT_EQ(facts["export"]["capacity_bytes"].dump(), server("echo $(($(stat -f -c '%b * %S' /srv/export)))"));
  EXPECT_THAT(facts["identity"]["owner"].dump(), HasSubstr("server"));
  EXPECT_EQ(facts["rdma_grant"], Json());
  EXPECT_EQ(server("ls -A /srv/export"), "");
}

// Linux 6.12 sends READ_PLUS, and so cannot read from Ganesha 4.3. Linux 6.1 sends READ.
TEST_F(Ganesha, SlowNamesReadPlusIfTheKernelCannotReadWithNfs42) {
  start("ganesha.nfsd", "", "Transports = TCP;");
  server("head -c 1M /dev/urandom >/srv/export/file");
  client("mkdir /mnt/a && mount -o vers=4.2 " + the_export + " /mnt/a");
  const bool can_read = on_client("dd if=/mnt/a/file iflag=direct bs=64k of=/dev/null").status == 0;
  for (const std::string& command :
       {"io " + the_export + " --size 4m --time 500ms --verify", std::string("verify /mnt/a --expect tcp --data")}) {
    const Ran ran = on_client("nfsordma " + command + " --json");
    EXPECT_EQ(ran.status, can_read ? 0 : 1) << ran;
    EXPECT_EQ(mentions(ran.out, {"If only reads fail, try vers=4.1"}), !can_read) << ran;
  }
  client("umount /mnt/a");
  if (can_read) {
    expect_intact_io("--proto tcp --vers 4.2");
  }
}

// Linux offers each version on both transports, so Ganesha stands beside it, on a port of its own.
TEST_F(Ganesha, SlowSidesWithNoVersionInCommonAreToldSo) {
  start("ganesha.nfsd", "Protocols = 4; NFS_Port = 2050;", "Protocols = 4; Transports = TCP;");
  server(
      "set -e; nfsconf --set nfsd vers4 n; echo '/srv/export 192.0.2.2(rw)' >/etc/exports; "
      "systemctl start nfs-server; modprobe rpcrdma; echo rdma 20049 >/proc/fs/nfsd/portlist");
  EXPECT_TRUE(refused(on_client("nfsordma compare " + the_export + briefly +
                                " --client kernel --mount proto=tcp,port=2050 --mount proto=rdma"),
                      3, "no NFS version in common: NFS 4.2 works over TCP, but over RDMA the newest is 3"));
  proved_comparison("--client kernel --mount proto=tcp,port=2050,vers=4.1 --mount proto=rdma,vers=3");
}

// These need `scripts/lab up --suite server=trixie`.
class GaneshaWithRdma : public Ganesha {
 protected:
  void SetUp() override {
    ASSERT_TRUE(succeeded(run({source_path("scripts/chroot"), "trixie", "tests/lab/tools/build-ganesha"}, 30min)));
    Ganesha::SetUp();
    copy_to_client(built_path("trixie/ganesha/ganesha"), "/opt");
    client("tar -C /opt -c ganesha | ssh server tar -C /opt -x");
  }

  // Soft-RoCE posts each send with write(2), which the kernel refuses once a thread has acted as another user.
  static void start_with(const std::string& rdma_versions) {
    start("/opt/ganesha/bin/ganesha.nfsd",
          "Protocols = 3, 4, nfsrdma; MaxRPCRdmaCredits = 16; NFS_RDMA_Protocol_Versions = " + rdma_versions + ";",
          "Squash = No_Root_Squash;", "VFS { only_one_user = true; }");
  }
};

TEST_F(GaneshaWithRdma, SlowAPlainComparisonTakesTheVersionThatBothHave) {
  start_with("4.0");
  EXPECT_THAT(on_client("nfsordma doctor " + the_export).out,
              AllOf(HasSubstr("over TCP, but not over RDMA"), HasSubstr("vers=4.0")));
  Json record = proved_comparison("");
  EXPECT_EQ(record["sides"][0]["nfs_version"], "4.0");
  EXPECT_EQ(record["sides"][1]["nfs_version"], "4.0");
  EXPECT_THAT(record["warnings"].dump(), HasSubstr("over RDMA the newest is 4.0"));
  client("nfsordma setup client " + the_export +
         " /mnt/a && nfsordma verify /mnt/a --expect rdma --data && nfsordma setup undo");
}

TEST_F(GaneshaWithRdma, SlowServesTheNativeClientOverNfsV3) {
  start_with("3, 4.0");
  expect_intact_io("--proto rdma --client native");
}

}  // namespace
}  // namespace nfsordma::lab
