#include <future>
#include <set>

#include <fmt/format.h>

#include "base/deadline.h"
#include "base/ranges.h"
#include "base/text.h"
#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

using Accept = ReadyLab;

Ran run_accept(const std::string& arguments) {
  return on_client("cd /root/work && nfsordma accept --json " + arguments);
}

// As "id version: summary".
std::vector<std::string> with_status(const Ran& ran, const std::string& status) {
  std::vector<std::string> found;
  for (const Json& check : ran.json().value("checks", Json::array())) {
    if (check["status"] == status) {
      found.push_back(fmt::format("{} {}: {}", check["id"].get<std::string>(),
                                  check["nfs_version"].is_null() ? "-" : check["nfs_version"].get<std::string>(),
                                  check["summary"].get<std::string>()));
    }
  }
  return found;
}

auto about(const std::string& id, const std::string& text = "") {
  return AllOf(testing::StartsWith(id + " "), HasSubstr(text));
}

TEST_F(Accept, ProvesAShapeAndLeavesNothing) {
  const Ran ran =
      run_accept(the_export + " --vers 4.2 --check shape.padding --check app.mmap --note 'rack <12>' --out a");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_THAT(with_status(ran, "pass"), ElementsAre(about("shape.padding"), about("app.mmap")));
  EXPECT_THAT(client("cat /root/work/a/report.html"), HasSubstr("rack &#60;12&#62;"));
  EXPECT_EQ(client("nfsordma report /root/work/a --format junit"), client("cat /root/work/a/junit.xml"));
}

TEST_F(Accept, SlowAHealthyMountPassesWithEveryShapeProvoked) {
  mount_on_client("rdma");
  const Ran ran = run_accept("/mnt/host --ssh server");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_THAT(with_status(ran, "not_provoked"), IsEmpty());
  EXPECT_THAT(with_status(ran, "skipped"), ElementsAre(about("paths")));
  EXPECT_EQ(with_status(ran, "pass").size(), 2 + 12 + 12 + 11 + 10 + 7U);
  fmt::print("accept took {}\n", format_duration(ran.took));
}

// Its faults are those in the server's /run/faults.
std::string export_faulty_fs() {
  copy_to_client(built_path("faulty_fs"), "/root");
  client("scp -q /root/faulty_fs server:");
  server(
      "set -e; mkdir /srv/faulty; ./faulty_fs -o allow_other,noforget /srv/faulty; exportfs -o "
      "rw,no_root_squash,fsid=9,no_subtree_check 192.0.2.2:/srv/faulty");
  return "192.0.2.1:/srv/faulty";
}

TEST_F(Accept, SlowEachCheckFailsOnAFileSystemThatDamagesItsData) {
  spoil();
  const std::string arguments = export_faulty_fs() + " --vers 4.2 --check shape --check app --failover 5s";
  EXPECT_THAT(with_status(run_accept(arguments), "fail"), IsEmpty());
  server(R"(cat >/run/faults <<END
read shape.inline- 5
write shape.read-chunk-tail 4092
write shape.read-chunk- 70000
read shape.write-chunk 500000
read shape.short-write-chunk 20000
write shape.padding 8188
read shape.many-segments 131072
hide listed-150 0
attribute shape.long-call 50
write-slowly shape.backchannel 9
read shape.credits 8192
empty-on-rename app.rename-open 0
empty-on-rename app.unlink-open 0
write app.mmap 40000
write app.append 5101
read app.sparse 8300000
write failover 20000
END)");
  const Ran ran = run_accept(arguments);
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(with_status(ran, "pass"), ElementsAre(about("app.locks"), about("app.close-to-open")));
  EXPECT_THAT(with_status(ran, "not_provoked"), IsEmpty());
  EXPECT_THAT(with_status(ran, "fail"),
              AllOf(testing::SizeIs(12 + 5 + 1), Contains(about("failover.data", "not intact")),
                    Not(Contains(HasSubstr("No progress")))));
  EXPECT_THAT(ran.json()["summary"].get<std::string>(), HasSubstr("RDMA is not at fault"));
  fmt::print("{}\n", join(with_status(ran, "fail"), "\n"));
}

TEST_F(Accept, SlowAServersFaultIsNeverBlamedOnRdma) {
  spoil();
  const std::string arguments = export_faulty_fs() + " --vers 4.2 --check ";
  const auto run_with = [&](const std::string& faults, const std::string& checks) {
    server("printf '" + faults + "' >/run/faults");
    return run_accept(arguments + checks);
  };
  const auto over_tcp_too = [](const char* id) { return about(id, "fails over TCP too"); };
  // Each is in a check's last calls, which come after TCP's counters have shown no chunk.
  const Ran late = run_with("read -larger 5\nrefuse-link shape 0",
                            "shape.inline --check shape.read-chunk --check shape.read-chunk-tail --check app.mmap");
  EXPECT_THAT(with_status(late, "fail"), ElementsAre(over_tcp_too("shape.inline"), over_tcp_too("shape.read-chunk"),
                                                     over_tcp_too("shape.read-chunk-tail")));
  // The links were refused with EIO, which is no timeout.
  EXPECT_THAT(with_status(late, "pass"), ElementsAre(about("app.mmap")));
  EXPECT_THAT(with_status(run_with("read -read 9000", "shape.padding"), "fail"),
              ElementsAre(over_tcp_too("shape.padding")));
  EXPECT_THAT(with_status(run_with("read-once shape 0", "shape.write-chunk"), "fail"),
              ElementsAre(about("shape.write-chunk", "comes and goes")));
  const Ran unusable = run_with("refuse-open /first 0", "shape.inline");
  EXPECT_EQ(unusable.status, 3);
  EXPECT_THAT(with_status(unusable, "skipped"), Contains(about("scratch", "first")));
}

TEST_F(Accept, SlowAMountsOwnOptionsFailOrRuleOutTheirChecks) {
  mount_on_client("rdma,vers=3");
  EXPECT_TRUE(succeeded(run_accept("/mnt/host --check app")));
  const auto remount = [](const std::string& options) {
    client("umount /mnt/host; mount -o rdma,vers=3," + options + " " + the_export + " /mnt/host");
  };
  remount("nolock,nocto");
  EXPECT_THAT(with_status(run_accept("/mnt/host --check app.locks --check app.close-to-open"), "fail"),
              ElementsAre(about("app.locks", "nolock"), about("app.close-to-open", "nocto")));
  remount("noacl,rsize=2048");
  EXPECT_THAT(
      with_status(run_accept("/mnt/host --vers 3 --check shape.long-call --check shape.write-chunk"), "not_provoked"),
      ElementsAre(about("shape.write-chunk", "rsize=2048"), about("shape.long-call")));
  // It takes the one connection of the first.
  change_client("mkdir /mnt/more; mount -o rdma,vers=3,nconnect=2,nosharecache " + the_export + " /mnt/more",
                "umount /mnt/more; rmdir /mnt/more");
  EXPECT_THAT(with_status(run_accept("/mnt/more --check paths"), "fail"), ElementsAre(about("paths", "nconnect=2")));
  EXPECT_THAT(with_status(run_accept(the_export + " --mount soft --check paths --failover 5s"), "fail"),
              ElementsAre(about("failover.recovery", "is soft")));
}

TEST_F(Accept, SlowAGracePeriodFailsNoCheck) {
  spoil();
  mount_on_client("tcp,vers=4.0");  // Such a client cannot say that it has reclaimed all.
  client("touch /mnt/host/x; rm /mnt/host/x");
  server(R"(exportfs -s >/etc/exports; printf '[nfsd]\ngrace-time=45\nrdma=y\nrdma-port=20049\n' >/etc/nfs.conf.d/a.conf
    systemctl restart nfs-server)");
  const Ran ran = run_accept(the_export + " --vers 4.2 --check shape.padding --timeout 8s");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_GT(ran.took, 30s);
}

TEST_F(Accept, SlowAFaultOfRdmaAloneIsNamedSo) {
  spoil();
  server(
      "nft 'table inet wall { chain out { type filter hook output priority 0; udp dport 4791 meta length > 3000 drop; "
      "}; "
      "}'");
  const Ran ran = run_accept(the_export + " --vers 4.1 --check shape.write-chunk --timeout 8s");
  EXPECT_THAT(with_status(ran, "fail"),
              ElementsAre(about("shape.write-chunk", "Over TCP it passes, so RDMA is at fault")));
  // The scratch directory's removal needs RDMA too. If it stays, a warning names it.
  EXPECT_THAT(ran.err, HasSubstr(std::string(trim(server("ls -A /srv/export")))));
}

TEST_F(Accept, SlowAVersionThatHangsOverRdmaAloneFails) {
  spoil();
  // The first file of each mount is called "first". This drops the calls that hold "firs".
  server(R"(set -e; nft 'table inet wall { chain in { type filter hook input priority 0; }; }'
    for at in $(seq 100 4 248); do nft add rule inet wall in udp dport 4791 @th,$((at * 8)),32 0x66697273 drop; done)");
  EXPECT_THAT(with_status(run_accept(the_export + " --vers 3 --check shape.inline --timeout 8s"), "fail"),
              ElementsAre(about("scratch", "RDMA is at fault")));
}

TEST_F(Accept, SlowGatesHoldReadsAndWritesApart) {
  mount_on_client("rdma");
  const std::string small = " --size 8m --time 1500ms";
  const Ran ran =
      run_accept("/mnt/host --check verify --min-throughput 100k,100g --min-iops 100, --max-latency 2s,1us" + small);
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(with_status(ran, "pass"), ElementsAre(about("verify"), about("speed.read-throughput"),
                                                    about("speed.read-iops"), about("speed.read-latency")));
  EXPECT_THAT(with_status(ran, "fail"), ElementsAre(about("speed.write-throughput"), about("speed.write-latency")));
  EXPECT_EQ(on_client("nfsordma io /mnt/host --min-iops 10" + small).status, 0);
  EXPECT_EQ(on_client("nfsordma io /mnt/host --max-latency 1us" + small).status, 1);
}

TEST_F(Accept, SlowAnotherHostIsTheSecondClient) {
  spoil();
  lab_script("client2");
  const std::string mount = "mkdir -p /mnt/host; mount -o rdma " + the_export + " /mnt/host";
  lab_script("ssh client2 " + shell_word("nfsordma setup rxe eth1 --temporary; " + mount));
  client(mount);
  const Ran ran = run_accept("/mnt/host --hosts client2 --check app --check verify --check doctor");
  EXPECT_TRUE(succeeded(ran));
  EXPECT_EQ(count_if(ran.json()["checks"],
                     [](const Json& each) { return each["host"] == "client2" && each["status"] == "pass"; }),
            5U);
}

// The fault comes once the I/O has begun.
Ran fail_over(const std::string& arguments, const std::function<void()>& fault) {
  auto running =
      std::async(std::launch::async, [&] { return run_accept(arguments + " --check paths 2>/root/work/log"); });
  client("timeout 100 sh -c 'until grep -qs Pull /root/work/log; do sleep 0.5; done'; sleep 2");
  fault();
  const Ran ran = running.get();
  client("rm /root/work/log");
  return ran;
}

TEST_F(Accept, SlowFailoverReportsTheStallAndTheData) {
  spoil();
  server("exportfs -s >/etc/exports");
  mount_on_client("rdma,vers=3");
  const Ran calm = run_accept("/mnt/host --check paths --failover 5s");
  EXPECT_EQ(calm.status, 3);
  EXPECT_THAT(with_status(calm, "not_provoked"), Contains(about("failover.recovery", "Nothing was disturbed")));

  const Ran restarted = fail_over("/mnt/host --failover 60s --max-stall 2s", [] {
    server("systemctl stop nfs-server; sleep 3; systemctl start nfs-server; echo rdma 20049 >/proc/fs/nfsd/portlist");
  });
  EXPECT_THAT(with_status(restarted, "pass"),
              ElementsAre(about("failover.recovery", "over RDMA, after 1 stall"), about("failover.data")));
  EXPECT_THAT(with_status(restarted, "fail"), ElementsAre(about("failover.stall")));

  const Ran gone = fail_over("/mnt/host --failover 15s", [] { lab_script("cable server out"); });
  EXPECT_EQ(gone.status, 1);
  EXPECT_THAT(with_status(gone, "fail"), ElementsAre(about("failover.recovery", "had not gone on by the deadline")));
  fmt::print("With the server gone, it took {}\n", format_duration(gone.took));
  lab_script("cable server in");
}

TEST_F(Accept, SlowAnExportGetsAHardMountThatOutlastsAPulledCable) {
  const Ran ran = fail_over(the_export + " --mount vers=3,timeo=50 --failover 50s --max-stall 50s", [] {
    lab_script("cable client out");
    pause_for(20s);
    lab_script("cable client in");
  });
  EXPECT_TRUE(succeeded(ran));
  EXPECT_EQ(with_status(ran, "pass").size(), 3U);
  fmt::print("{}\n", join(with_status(ran, "pass"), "\n"));
}

TEST_F(Accept, SlowTwoPathsAreMadeProvedAndCompared) {
  spoil();
  on_both(
      "nfsordma setup rxe eth0 --temporary; nfsordma setup server /srv/export --clients 198.51.100.0/24 --temporary",
      "nfsordma setup rxe eth0 --temporary");
  const std::string trunk = " --mount proto=rdma,vers=4.1,trunk=198.51.100.1";
  EXPECT_THAT(with_status(run_accept(the_export + " --check paths" + trunk), "pass"),
              ElementsAre(about("paths", "192.0.2.1 and 198.51.100.1")));
  const Ran compared = on_client(
      "cd /root/work; nfsordma compare " + the_export +
      " --json --client kernel --workload read-64k --rounds 1 --time 1s --size 8m --mount proto=rdma,vers=4.1" + trunk);
  ASSERT_TRUE(succeeded(compared));
  EXPECT_THAT(
      transformed(compared.json()["trials"], [](const Json& each) { return each["proof"]["connections"].get<int>(); }),
      testing::UnorderedElementsAre(1, 2));

  const std::string setup = "nfsordma setup client " + the_export + " /mnt/data --trunk 198.51.100.1";
  client(setup);
  EXPECT_EQ(on_client(setup + " --json").json()["changes"].size(), 0U);
  client("nfsordma setup status");
  EXPECT_THAT(with_status(run_accept("/mnt/data --check paths"), "pass"),
              ElementsAre(about("paths", "All 2 connections")));
  server(
      "nft 'table inet wall { chain in { type filter hook input priority 0; iifname eth0 udp dport 4791 drop; }; }'");
  EXPECT_THAT(with_status(run_accept("/mnt/data --check paths"), "fail"),
              ElementsAre(about("verify", "198.51.100.1 does not answer")));
  EXPECT_THAT(with_status(run_accept("/mnt/data --check verify --ignore mount.answers"), "skipped"),
              Contains(about("scratch", "Nothing ran")));
  server("nft delete table inet wall");
  client("timeout 200 sh -c 'until nfsordma verify /mnt/data >/dev/null; do sleep 2; done'; nfsordma setup undo 3");
  EXPECT_EQ(client("findmnt -t nfs4; ls /etc/systemd/system | grep mount; true"), "");
}

class AcceptWithKerberos : public ReadyLab {
 protected:
  void SetUp() override {
    ReadyLab::SetUp();
    spoil();
    const std::string common = R"(set -e; echo 192.0.2.1 nfs.lab.test >>/etc/hosts; cat >/etc/krb5.conf <<END
[libdefaults]
default_realm = LAB.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
[realms]
LAB.TEST = {
kdc = 192.0.2.1
}
END
)";
    lab_script("install server krb5-kdc krb5-admin-server");
    client(common);
    server(common + R"(rm -f /etc/krb5kdc/kdc.conf; kdb5_util create -s -P lab
      for name in nfs/nfs.lab.test nfs/client; do kadmin.local addprinc -randkey $name; done
      kadmin.local ktadd nfs/nfs.lab.test; kadmin.local ktadd -k /root/keytab nfs/client
      printf '[svcgssd]\nprincipal=nfs/nfs.lab.test@LAB.TEST\n' >/etc/nfs.conf.d/kerberos.conf
      systemctl restart krb5-kdc auth-rpcgss-module rpc-svcgssd
      exportfs -u 192.0.2.0/24:/srv/export; exportfs -o sec=krb5:krb5i:krb5p,rw,insecure,fsid=4,no_subtree_check 192.0.2.0/24:/srv/export)");
    client("scp -q server:keytab /etc/krb5.keytab");
  }

  // The checks that meet a fault of this kernel, as ln and fio show it over TCP. See docs/accept.md, "Kerberos".
  std::set<std::string> doomed_checks(const std::string& flavour) const {
    client(fmt::format("mkdir -p /mnt/probe; mount -o tcp,vers=4.1,sec={} {} /mnt/probe; mkdir /mnt/probe/own", flavour,
                       name));
    std::set<std::string> doomed;
    if (on_client("ln -s $(printf %04001d 0) /mnt/probe/own/link").status != 0) {
      doomed.insert({"shape.read-chunk", "shape.read-chunk-tail", "shape.reply-chunk"});
    }
    client("head -c 4M /dev/urandom >/mnt/probe/own/file");
    if (mentions(
            on_client("fio --name=a --filename=/mnt/probe/own/file --direct=1 --ioengine=libaio --iodepth=16 --bs=4056")
                .out,
            {"Input/output error"})) {
      doomed.insert("shape.inline-limit");
    }
    client("rm -r /mnt/probe/own; umount /mnt/probe");
    return doomed;
  }

  const std::string name = "nfs.lab.test:/srv/export";
};

TEST_F(AcceptWithKerberos, SlowEveryCommandWorksWithEachFlavour) {
  const std::string setup = "nfsordma setup client " + name + " /mnt/data --temporary --options sec=";
  const Ran early = on_client("nfsordma io " + name + " --proto rdma --mount sec=krb5");
  EXPECT_THAT(early.err, HasSubstr("rpc.gssd does not run"));
  client("systemctl restart auth-rpcgss-module rpc-gssd");
  EXPECT_THAT(client("nfsordma doctor " + name), AllOf(HasSubstr("WARN export.access"), HasSubstr("without Kerberos")));
  for (const std::string flavour : {"krb5", "krb5i", "krb5p"}) {
    SCOPED_TRACE(flavour);
    ASSERT_TRUE(succeeded(on_client(setup + flavour)));
    EXPECT_TRUE(succeeded(on_client("nfsordma verify /mnt/data --expect rdma --data")));
    const Ran ran =
        run_accept("/mnt/data --ssh server --vers 4.2" + std::string(flavour == "krb5p" ? " --vers 3" : ""));
    const auto doomed = doomed_checks(flavour);
    EXPECT_EQ(ran.status, doomed.empty() ? 0 : 1) << ran.out << ran.err;
    std::set<std::string> failed;
    for (const std::string& failure : with_status(ran, "fail")) {
      failed.emplace(words(failure).front());
      EXPECT_THAT(failure, HasSubstr("fails over TCP too"));
    }
    EXPECT_EQ(failed, doomed);
    EXPECT_THAT(with_status(ran, "pass"),
                Contains(about("shape.write-chunk", flavour == "krb5" ? "Write chunks" : "Reply chunks")));
    fmt::print("{}\n", join(with_status(ran, "not_provoked"), "\n"));
  }
  client("systemctl stop rpc-gssd");
  EXPECT_THAT(on_client("nfsordma verify").out, HasSubstr("FAIL mount.kerberos"));
  client("systemctl start rpc-gssd; umount /mnt/data");
  const Ran compared = on_client("cd /root/work; nfsordma compare " + name +
                                 " --ssh server --json --profile quick --workload read-1m --workload write-1m --rounds "
                                 "1 --size 8m --mount rdma,sec=krb5 --mount rdma,sec=krb5i --mount rdma,sec=krb5p");
  ASSERT_TRUE(succeeded(compared));
  EXPECT_EQ(count_if(compared.json()["trials"], [](const Json& each) { return each["proof"]["status"] == "proved"; }),
            6U);
}

}  // namespace
}  // namespace nfsordma::lab
