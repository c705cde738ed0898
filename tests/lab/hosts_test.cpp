#include "base/text.h"
#include "lab/lab.h"

namespace nfsordma::lab {
namespace {

// The first client drives both.
class ManyClients : public ReadyLab {
 protected:
  void SetUp() override {
    ReadyLab::SetUp();
    lab_script("client2");
    second("nfsordma setup rxe eth1 --temporary");
  }

  static void second(const std::string& command) { lab_script("ssh client2 " + shell_word(command)); }

  static void expect_nothing_left() {
    for (const char* guest : {"client", "client2"}) {
      lab_script(std::string("ssh ") + guest + " " +
                 shell_word("timeout 60 sh -c 'while pgrep -x \"fio|nfsordma\"; do sleep 0.5; done' && "
                            "! ls -d /run/nfsordma-fio-* && ! ls -d /tmp/nfsordma-fio-*"));
    }
  }

  const std::string compare_ = "cd /root/work && nfsordma compare " + the_export +
                               " --hosts client,client2 --profile quick --size 8m --out out --json ";
};

TEST_F(ManyClients, SlowEachShareIsProvedAndASlowHostIsNamed) {
  change_server(
      "tc qdisc add dev eth1 root handle 1: prio priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0; "
      "tc qdisc add dev eth1 parent 1:3 netem delay 200ms; "
      "tc filter add dev eth1 parent 1: protocol ip u32 match ip dst 192.0.2.3 flowid 1:3",
      "tc qdisc del dev eth1 root");
  const WireCounter wire;
  const Ran ran = on_client(compare_ + "--ssh server --mount proto=rdma --workload randread-4k --rounds 3 --time 2s");
  ASSERT_TRUE(succeeded(ran));
  Json record = ran.json();
  std::uint64_t total = 0;
  for (const Json& trial : record["trials"]) {
    std::uint64_t sum = 0;
    for (const Json& share : trial["shares"]) {
      EXPECT_EQ(share["proof"]["status"], "proved");
      EXPECT_EQ(share["transport"], "rdma");
      sum += share["bytes"].get<std::uint64_t>();
    }
    EXPECT_EQ(trial["bytes"], sum);
    total += sum;
  }
  const WireCounter::Bytes seen = WireCounter::take();
  EXPECT_GT(seen.roce, total + 8_MiB);
  EXPECT_LT(seen.tcp, 64_KiB);
  EXPECT_EQ(record["scaling"][0]["steps"].size(), 2U);
  EXPECT_THAT(client("nfsordma report /root/work/out"),
              AllOf(HasSubstr("client2 is a straggler"), Not(HasSubstr("client is a"))));
  expect_nothing_left();
}

TEST_F(ManyClients, SlowRunsTheNativeClientAndAJobAsAnotherUser) {
  change_server("chmod 1777 /srv/export", "true");
  client(R"(printf '[mine]\nrw=randwrite\ndirect=1\nsize=1m\n' >/root/work/job.fio)");
  const Ran ran = on_client(compare_ +
                            "--client kernel --client native --workload write-64k --job job.fio --rounds 1 "
                            "--mount proto=rdma --user 1000:1000");
  ASSERT_TRUE(succeeded(ran));
  Json record = ran.json();
  ASSERT_EQ(record["trials"].size(), 6U);
  for (const Json& trial : record["trials"]) {
    EXPECT_EQ(trial["proof"]["status"], "proved") << trial["proof"];
  }
  EXPECT_EQ(record["trials"].back()["written_bytes"], 2_MiB);
  expect_nothing_left();
}

TEST_F(ManyClients, SlowFioListensOnlyInAPrivateDirectoryAndALostClientIsNamed) {
  const std::string watch =
      "timeout 120 sh -c 'until pgrep -x fio && grep -qsE \"^\\s+READ: [1-9]\" /proc/$(pgrep -ox fio)/mountstats; do "
      "sleep 0.5; "
      "done' >/dev/null; ss -Hltnp | grep -c fio; stat -c %a:%U /run/nfsordma-fio-*; kill -KILL $(ps -o ppid= -p "
      "$(pgrep -ox nfsordma))";
  const Ran ran = on_client(compare_ + "--mount proto=rdma --workload randread-4k --time 8s --seed 1 & ssh client2 " +
                            shell_word(watch) + " >/root/work/seen; wait $!");
  EXPECT_EQ(ran.status, 1) << ran;
  EXPECT_EQ(client("cat /root/work/seen"), "0\n700:root");
  Json last = ran.json()["trials"].back();
  EXPECT_EQ(last["proof"]["status"], "void");
  EXPECT_THAT(last["proof"]["reasons"].dump(), HasSubstr("client2"));
  expect_nothing_left();
}

TEST_F(ManyClients, SlowAnotherFioIsRefusedFirst) {
  second("printf '#!/bin/sh\\necho fio-3.1\\n' >/usr/local/bin/fio; chmod +x /usr/local/bin/fio");
  const Ran ran = on_client(compare_);
  second("rm /usr/local/bin/fio");
  EXPECT_EQ(ran.status, 3);
  EXPECT_THAT(ran.err, HasSubstr("client2 has fio-3.1, and this host has fio-3.33"));
}

TEST_F(ManyClients, SlowVerifyAndDoctorMarkTheOddOneOut) {
  mount_on_client("proto=rdma,vers=3");
  second("mkdir -p /mnt/host; mount -o vers=3 " + the_export + " /mnt/host; rdma link delete rxe0");
  const Ran verified = on_client("nfsordma verify /mnt/host --expect rdma --hosts client,client2");
  second("umount /mnt/host");
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.out,
              AllOf(HasSubstr("* client2 is the odd one out"), HasSubstr("FAIL mount.transport on client2")));

  Json diagnosis =
      on_client("nfsordma doctor " + the_export + " --hosts client,client2,198.51.100.77 --ssh server --json").json();
  EXPECT_EQ(diagnosis["hosts"][0]["exit_status"], 0);
  EXPECT_EQ(diagnosis["hosts"][1]["traits"]["Result"], "FAIL device.present");
  EXPECT_EQ(diagnosis["hosts"][2]["error"]["exit_status"], 3);
}

}  // namespace
}  // namespace nfsordma::lab
