#include "base/text.h"
#include "lab/lab.h"

// These hold on each system of the lab, and on any pair of them. What to expect comes from the guests' own tools.
namespace nfsordma::lab {
namespace {

using AnySystem = StockLab;
using AnySystemWhenReady = ReadyLab;

bool has_fio_engine() { return on_client("grep -q bullseye /etc/os-release").status != 0; }

TEST_F(AnySystem, SlowTheRecipeOutlastsARebootAndEveryCommandWorks) {
  const std::string state =
      "find /etc /srv /mnt | sort | md5sum; rdma link; cat /var/lib/nfs/etab; grep -s rdma /proc/fs/nfsd/portlist; "
      "true";
  const std::string stock = server(state) + client(state);
  for (const std::string& command :
       std::vector<std::string>{"setup rxe eth1", "setup rxe eth1 --ssh server",
                                "setup server /srv/export --clients 192.0.2.0/24 --ssh server",
                                "setup client " + the_export + " /mnt/data"}) {
    client("nfsordma " + command);
  }
  lab_script("reboot");
  EXPECT_TRUE(succeeded(on_client("nfsordma verify /mnt/data --expect rdma --wait 3m --data --timeout 3m")));
  EXPECT_THAT(on_client("nfsordma doctor " + the_export + " --ssh server").out, HasSubstr("0 failed, 0 warnings"));
  EXPECT_THAT(on_server("nfsordma doctor").out, HasSubstr("0 failed, 0 warnings"));
  EXPECT_TRUE(succeeded(on_client("nfsordma setup status --ssh server --hosts client")));

  const Ran ran = on_client("nfsordma compare " + the_export +
                            " --ssh server --profile quick --rounds 2 --time 300ms --size 8m --json");
  ASSERT_TRUE(succeeded(ran));
  Json record = ran.json();
  EXPECT_EQ(record["trials"].size(), 48U);
  for (const Json& trial : record["trials"]) {
    EXPECT_EQ(trial["proof"]["status"], "proved") << trial["proof"];
  }
  EXPECT_EQ(record["link"]["not_measured"], Json());

  const std::string fio =
      "fio --name=a --ioengine=external:$(nfsordma engine-path) --nfs_url=nfs://192.0.2.1/srv/export --nfs_proto=rdma "
      "--rw=randwrite --iodepth=8 --size=1m --verify=crc32c --unlink=1 --nfs_version=";
  if (has_fio_engine()) {
    EXPECT_THAT(client(fio + "3 && " + fio + "4.1"), HasSubstr("err= 0"));
  } else {
    EXPECT_TRUE(refused(on_client("nfsordma engine-path"), 3, "no fio engine"));
  }
  client("nfsordma setup undo && nfsordma setup undo --restart --ssh server");
  EXPECT_EQ(server(state) + client(state), stock);
}

TEST_F(AnySystem, SlowDoctorReadsFilesAsThisNfsUtilsDoes) {
  const auto finds = [](const std::string& text) { return mentions(on_server("nfsordma doctor --json").out, {text}); };
  for (const std::string option : {"xprtsec=none", "sign_fh"}) {
    server("echo '/srv 192.0.2.0/24(ro,no_subtree_check," + option + ")' >/etc/exports");
    EXPECT_EQ(finds("unknown keyword"), mentions(on_server("exportfs -r").err, {"unknown keyword"})) << option;
  }
  server(
      R"(printf '[Server "a"]\nProto=rdma\n[Server "b"]\nProto=rdma\n' >/etc/nfsmount.conf; echo '192.0.2.2 a' >>/etc/hosts)");
  server("echo 'a:/srv /mnt nfs port=20049,nofail' >>/etc/fstab");
  EXPECT_EQ(finds("before 2.8.3"), !mentions(on_server("timeout 5 mount -fv /mnt").out, {"proto=rdma"}));
}

TEST_F(AnySystem, SlowDoctorKnowsWhereHostBindsTheListener) {
  on_both("nfsordma setup rxe eth1 && nfsordma setup server /srv/export --clients 192.0.2.0/24",
          "nfsordma setup rxe eth1");
  server(R"(printf '[nfsd]\nhost=198.51.100.1\n' >>/etc/nfs.conf && systemctl restart nfs-server)");
  const Ran ran = on_client("nfsordma doctor 192.0.2.1 --ssh server | xargs -d '\\n'");
  EXPECT_EQ(mentions(ran.out, {"FAIL listener.address"}), mentions(ran.out, {"No NFS server listens on RDMA"})) << ran;
  EXPECT_EQ(mentions(ran.out, {"WARN listener.address"}), mentions(ran.out, {"answers now"})) << ran;
  EXPECT_EQ(mentions(ran.out, {"listener.address"}), on_server("command -v nfsdctl").status == 0) << ran;
}

TEST_F(AnySystemWhenReady, SlowNfsTellsWhatTheServersOwnFilesSay) {
  Json facts = on_client("nfsordma doctor " + the_export + " --json").json()["nfs_server"];
  EXPECT_EQ(facts["identity"]["owner"], "server");
  EXPECT_EQ(facts["export"]["lease_ns"].dump(), server("cat /proc/fs/nfsd/nfsv4leasetime") + "000000000");
  EXPECT_EQ(facts["export"]["max_read_bytes"].dump(), server("cat /proc/fs/nfsd/max_block_size"));
  EXPECT_EQ(facts["export"]["capacity_bytes"], 512_MiB);
  EXPECT_EQ(facts["export"]["security_flavours"], Json{"sys"});
  EXPECT_EQ(facts["export"]["pnfs_layouts"], Json::array());
  EXPECT_EQ(facts["rdma_grant"]["credits"].dump(), server("cat /proc/sys/sunrpc/svc_rdma/max_requests"));
  EXPECT_EQ(facts["rdma_grant"]["inline_call_bytes"].dump(), server("cat /proc/sys/sunrpc/svc_rdma/max_req_size"));

  spoil();
  server("exportfs -ua && exportfs -f");
  Json refused_host = on_client("nfsordma doctor " + the_export + " --json").json();
  EXPECT_EQ(refused_host["nfs_server"]["tcp_versions"], (Json{"3", "4"}));
  EXPECT_EQ(refused_host["findings"][0]["id"], "export.access");
}

TEST_F(AnySystemWhenReady, SlowATestMountGetsTheVersionThatMountNfsGets) {
  change_client("true", "rm -f /etc/nfsmount.conf");
  for (const std::string line : {"", "Defaultvers=4.1", "Nfsvers=3"}) {
    client("printf '[NFSMount_Global_Options]\\n" + line + "\\n' >/etc/nfsmount.conf");
    const std::string version =
        client("mount " + the_export +
               " /mnt/host && findmnt -no FS-OPTIONS /mnt/host | grep -oP '(^|,)\\Kvers=[0-9.]+'; umount /mnt/host");
    EXPECT_THAT(client("nfsordma io " + the_export + " --proto tcp --size 1m --time 100ms --json"),
                HasSubstr(version + ","))
        << line;
  }
}

// A worker that passed on each request would sleep once for each.
TEST_F(AnySystemWhenReady, SlowNoWorkerThreadComesBetweenDirectIoAndTheClock) {
  const std::string busy_workers =
      client("nfsordma io " + the_export +
             " --proto tcp --rw randread --bs 4k --depth 1 --size 4m --time 8s >/root/work/out & "
             "most=0; while kill -0 $! 2>&-; do for task in $(grep -ls ^iou-wrk /proc/[0-9]*/task/*/comm); do "
             "count=$(awk '/^voluntary/ { print $2 }' ${task%comm}status 2>&-); [ ${count:-0} -lt $most ] || "
             "most=${count:-0}; done; sleep 1; done; "
             "wait $! && echo $most");
  EXPECT_LT(parse_number(busy_workers).value(), 200U);
}

}  // namespace
}  // namespace nfsordma::lab
