#include <fmt/format.h>

#include "base/text.h"
#include "lab/lab.h"

// The job, the command or the file that the admin already has.
namespace nfsordma::lab {
namespace {

using OwnWork = ReadyLab;

const std::string compare = "cd /root/work && nfsordma compare " + the_export + " --profile quick --rounds 1 ";

void expect_all_proved(const Ran& ran) {
  ASSERT_TRUE(succeeded(ran));
  const Json trials = ran.json()["trials"];
  EXPECT_THAT(trials, Not(IsEmpty()));
  for (const Json& trial : trials) {
    EXPECT_EQ(trial["proof"]["status"], "proved") << trial["workload"] << trial["proof"];
  }
}

TEST_F(OwnWork, SlowAPastedCommandKeepsItsLogsAndShowsReadsAndWritesApart) {
  change_client("mkdir -m 777 /srv/mine && echo precious >/srv/mine/data", "rm -r /srv/mine");
  const Ran ran = on_client(
      compare +
      "--user 1000:1000 --out pasted --json -- fio -name=mix -filename=/srv/mine/data -direct=1 -ioengine=libaio "
      "-rw=randrw -rwmixread=75 -size=4m -runtime 1 -time_based -write_lat_log=/srv/mine/x -unlink=1");
  expect_all_proved(ran);
  EXPECT_EQ(client("cat /srv/mine/*"), "precious");
  const Json trial = ran.json()["trials"][1];
  const std::string kept = "/root/work/pasted/" + trial["fio_output"].get<std::string>();
  const Json fios = parse_json(client("cat " + kept + "/output.json"))["jobs"][0];
  EXPECT_EQ(trial["reads"]["bytes"], fios["read"]["io_bytes"]);
  EXPECT_EQ(trial["writes"]["operations"], fios["write"]["total_ios"]);
  EXPECT_EQ(client("wc -l <" + kept + "/x_lat.1.log"), trial["operations"].dump());
  EXPECT_THAT(client("cat " + kept + "/output.txt"), HasSubstr("Run status group 0"));
  EXPECT_EQ(client("stat -c %u " + kept), "0");
  EXPECT_THAT(client("nfsordma report /root/work/pasted"), testing::ContainsRegex("its reads +tcp.*its writes +tcp"));
  EXPECT_THAT(client("nfsordma report /root/work/pasted --format csv"), HasSubstr("write_latency_p99_ns"));
}

TEST_F(OwnWork, SlowFiosOwnExamplesRunWithEveryTrialProved) {
  for (const std::string name : {"basic-verify", "butterfly", "disk-zone-profile", "iometer-file-access-server",
                                 "latency-profile", "nfs", "surface-scan"}) {
    SCOPED_TRACE(name);
    copy_to_client("/usr/share/doc/fio/examples/" + name + ".fio", "/root/work");
    const std::string time = is_one_of(name, {"basic-verify", "surface-scan"}) ? "" : " --time 2s";
    expect_all_proved(
        on_client(fmt::format("{0}--mount rdma --size 10m --json --out {1} --job {1}.fio{2}", compare, name, time)));
  }
}

TEST_F(OwnWork, SlowAFileOnAReadOnlyExportIsMeasured) {
  change_server(
      "mkdir /srv/export/sub && head -c 8M /dev/urandom >/srv/export/sub/big && mount -o remount,ro /srv/export",
      "mount -o remount,rw /srv/export && rm -r /srv/export/sub");
  const Ran ran = on_client(compare + "--ssh server --time 500ms --json --out read --file /srv/export/sub/big");
  expect_all_proved(ran);
  EXPECT_EQ(ran.json()["file"], "/sub/big");
  EXPECT_EQ(ran.json()["workloads"][0]["file_size_bytes"], 8_MiB);
  EXPECT_TRUE(refused(on_client(compare + "--file sub/missing"), 2, "not a regular file"));
  EXPECT_TRUE(refused(on_client(compare + "--file sub/big --workload write-1m"), 2, "only reads"));
}

TEST_F(OwnWork, RunPassesACommandThroughAndProvesItsTransport) {
  mount_on_client("rdma");
  change_server("mkdir -m 777 /srv/export/d", "rm -r /srv/export/d");
  const std::string write =
      "sh -c 'dd if=/dev/zero of=/mnt/host/d/f bs=1M count=2 status=none; rm /mnt/host/d/f; cat; exit 7'";
  const Ran ran = on_client("echo through | nfsordma run /mnt/host -- " + write);
  EXPECT_EQ(ran.status, 7);
  EXPECT_EQ(ran.out, "through\n");
  EXPECT_THAT(ran.err, AllOf(HasSubstr("wrote 2 MiB"), HasSubstr("over rdma"), HasSubstr("REMOVE")));
  const Json seen = on_client("echo through | nfsordma run /mnt/host --json -- " + write).json();
  EXPECT_EQ(seen["proof"]["written_bytes"], 2_MiB);
  EXPECT_EQ(seen["proof"]["status"], "proved");
  EXPECT_EQ(on_client("nfsordma run /mnt/host --expect tcp -- stat -f /mnt/host").status, 1);
  EXPECT_EQ(on_client("setpriv --reuid 1000 nfsordma run /mnt/host --expect rdma -- stat -f /mnt/host").status, 0);
  EXPECT_THAT(on_client("nfsordma run /mnt/host -- echo --json").out, "--json\n");
  EXPECT_EQ(on_client("nfsordma run /mnt/host -- nonsense").status, 127);
  EXPECT_TRUE(refused(on_client("nfsordma run /root -- true"), 2, "not on an NFS mount"));
  // The command has its own way to end, and the report still follows.
  const Ran ended = on_client(
      "timeout --foreground 3 nfsordma run /mnt/host -- sh -c 'trap \"echo bye; exit 5\" TERM; for i in $(seq 99); do "
      "sleep 0.2; done'");
  EXPECT_EQ(ended.out, "bye\n");
  EXPECT_THAT(ended.err, HasSubstr("exit status 5"));
}

}  // namespace
}  // namespace nfsordma::lab
