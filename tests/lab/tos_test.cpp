#include "base/text.h"
#include "lab/lab.h"

// The ToS, as nftables sees it on the wire.
namespace nfsordma::lab {
namespace {

using Tos = ReadyLab;
using LastingSetupOfTos = StockLab;

// The DSCP of the large RoCE packets that reach the server while the client runs a command, and of those that leave it.
std::string classes_during(const std::string& command) {
  server(R"(nft 'table ip classes {
    set coming { typeof ip dscp; flags dynamic; size 64; }; set going { typeof ip dscp; flags dynamic; size 64; }
    chain in { type filter hook input priority 0; udp dport 4791 meta length > 900 add @coming { ip dscp }; }
    chain out { type filter hook output priority 0; udp dport 4791 meta length > 900 add @going { ip dscp }; }; }')");
  client(command);
  return server(
      R"(nft list table ip classes | sed -n 's/.*elements = { \(.*\) }/\1/p' | xargs; nft delete table ip classes)");
}

const std::string use_mount =
    "dd if=/dev/zero of=/mnt/data/f bs=256k count=2 oflag=direct && dd if=/mnt/data/f of=/dev/null bs=256k "
    "iflag=direct && rm /mnt/data/f";

std::string tos_by_doctor() {
  const Json diagnosis = on_client("nfsordma doctor --role client --json").json();
  for (const Json& finding : diagnosis["findings"]) {
    if (finding["id"] == "fabric.tos") {
      return finding["summary"];
    }
  }
  return "nothing";
}

TEST_F(Tos, SlowLinkSetsAndReportsIt) {
  const std::string link = "nfsordma link 192.0.2.1 --ssh server --op send --both --time 200ms --json ";
  for (const auto& [option, classes] : {std::pair{"", "cs0 cs0"}, {"--tos 106", "af31 af31"}}) {
    EXPECT_EQ(classes_during(link + option + " >/root/work/link.json"), classes);
  }
  const Json result = parse_json(client("cat /root/work/link.json"))["results"][0];
  EXPECT_THAT((std::array{result["client_device"]["tos"], result["server_device"]["tos"]}), testing::Each(106));
  EXPECT_EQ(classes_during("nfsordma link 192.0.2.1 --ssh server --op ud --both --time 200ms --tos 186"), "ef ef");
}

TEST_F(Tos, SlowDoctorFindsTheDefaultThatConfigfsHides) {
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 0 "));
  const std::string set =
      "d=/sys/kernel/config/rdma_cm/$(ls /sys/class/infiniband); mkdir $d; echo TOS >$d/ports/1/default_roce_tos; "
      "rmdir $d";
  change_client(replace_all(set, "TOS", "96"), replace_all(set, "TOS", "0"));
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 96 (DSCP 24)"));
  client(
      "nfsordma setup client --tos 106 --temporary && nfsordma setup undo $(ls /run/nfsordma/journal | sort -n | tail "
      "-1 | cut -d. -f1)");
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 96 "));
  EXPECT_EQ(client("ls /sys/kernel/config/rdma_cm"), "");
}

TEST_F(LastingSetupOfTos, SlowTheClientsServesBothDirectionsSurvivesARebootAndIsUndone) {
  const std::string files = "find /etc /sys/kernel/config -name '*nfsordma*' -o -name default_roce_tos";
  on_both("nfsordma setup rxe eth1", "nfsordma setup rxe eth1");
  server("nfsordma setup server /srv/export --clients 192.0.2.0/24 --tos 186");
  EXPECT_THAT(client("nfsordma doctor " + the_export + " --ssh server"), HasSubstr("nfsordma setup client --tos 186"));
  const std::string set_up = "nfsordma setup client " + the_export + " /mnt/data --tos 106";
  client(set_up);
  EXPECT_EQ(classes_during(use_mount), "af31 af31");
  EXPECT_EQ(on_client(set_up + " --json").json()["changes"], Json::array());

  lab_script("reboot client");
  client("nfsordma verify /mnt/data --wait 3m && nfsordma setup status");
  EXPECT_EQ(classes_during(use_mount), "af31 af31");

  client(
      "nfsordma setup client --tos 186 && nfsordma setup status && umount /mnt/data && systemctl start mnt-data.mount");
  EXPECT_EQ(classes_during(use_mount), "ef ef");
  client("nfsordma setup undo 3");
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 106 "));
  client("nfsordma setup client --tos 96 && nfsordma setup undo 2");
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 96 "));
  client("nfsordma setup undo $(ls /var/lib/nfsordma/journal | sort -n | tail -1 | cut -d. -f1)");
  EXPECT_THAT(tos_by_doctor(), HasSubstr("ToS 0 "));
  client("nfsordma setup undo");
  server("nfsordma setup undo --restart --force");
  EXPECT_EQ(server(files) + client(files), "");
}

}  // namespace
}  // namespace nfsordma::lab
