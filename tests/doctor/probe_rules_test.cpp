#include <fmt/format.h>

#include "doctor/diagnosis.h"
#include "support/fake_host.h"

// Answers that only an appliance or a card gives. The lab has those of Linux over software RDMA.
namespace nfsordma::doctor {
namespace {

const std::string roce_card = "/sys/class/infiniband/rocep1s0f0";

std::string first_complaint(const std::function<void(survey::Probe&)>& change, const FakeHost* server = nullptr) {
  survey::Probe probe{.route = {"nas", "192.0.2.20", "198.51.100.20", "enp1s0f0np0.30"},
                      .path = "/vol",
                      .tcp = {2049, {}, {"3", "4.1"}},
                      .rdma = {20049, {}, {"3", "4.1"}},
                      .sweep = survey::SizeSweep{64_KiB},
                      .exports = {{"/vol", {"198.51.100.0/24"}}}};
  change(probe);
  FakeHost client;
  client.with_sysfs("mlx5-roce-vlan-hole-x4")
      .file(roce_card + "/device/current_link_width", "16\n")
      .file("/nfsordma/visit.json",
            compact_json({{"probe", encode(probe)}, {"why_no_server", ""}, {"mount_answers", Json::array()}}));
  const Diagnosis diagnosis =
      diagnose(client.tree(), {.server = server == nullptr ? std::nullopt : std::optional(server->tree())});
  const Finding& first = diagnosis.findings.front();
  return first.status >= Status::unknown
             ? "nothing"
             : fmt::format("{} {}: {} {}", name_of(first.status), first.id, first.summary, first.fix());
}

void time_out(survey::TransportProbe& probe) { probe = {probe.port, {"no answer", ETIMEDOUT}}; }

TEST(ProbeRules, JudgeAnAppliance) {
  EXPECT_EQ(first_complaint([](survey::Probe& /*healthy*/) {}), "nothing");
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { probe.rdma.versions = {"4.1"}; }),
              HasSubstr("warn listener.versions: The server offers NFS 3 over TCP, but not"));
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { probe.listing = {"refused", ECONNREFUSED}; }),
              HasSubstr("warn listener.tcp: rpc.mountd"));
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { probe.tcp.attempt = {"refused", ECONNREFUSED}; }),
              AllOf(HasSubstr("warn listener.tcp"), HasSubstr("host= in nfs.conf")));
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { probe.exports[0].clients = {"10.0.0.0/8"}; }),
              HasSubstr("fail export.access"));
  EXPECT_EQ(first_complaint([](survey::Probe& probe) { probe.exports[0].clients = {"@render"}; }), "nothing");
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { time_out(probe.rdma); }), HasSubstr("fail firewall.dropped"));
}

TEST(ProbeRules, ANewCardChoosesARoceVersionThatAnOldOneLacks) {
  FakeHost server;
  server.with_sysfs("mlx4-vpi-no-sm").remove("/sys/class/infiniband/mlx4_0/ports/1");
  server.file("/nfsordma/addresses",
              server.tree().attribute("/sys/class/infiniband/mlx4_0/ports/2/gid_attrs/ndevs/0") + " 192.0.2.20/24\n");
  EXPECT_THAT(first_complaint([](survey::Probe& probe) { time_out(probe.rdma); }, &server),
              AllOf(HasSubstr("fail gid.ends: This host speaks RoCE v2 and the server RoCE v1"),
                    HasSubstr("rocep1s0f0/ports/1/default_roce_mode")));
}

}  // namespace
}  // namespace nfsordma::doctor
