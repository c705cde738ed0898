#include "doctor/cases.h"

// The rules on cards that take more than one case and its counterpart.
namespace nfsordma::doctor {
namespace {

class Cards : public testing::Test {
 protected:
  Cards() { host_.as_healthy().with_connectx(); }

  std::vector<std::string> found(const std::string& id, std::optional<Role> role = {}) const {
    std::vector<Finding> all = findings_of(host_, role);
    std::erase_if(all, [&](const Finding& each) { return each.id != id; });
    return transformed(all, line_of);
  }

  std::string pfc_with(const std::string& qos) {
    host_.file("/nfsordma/qos-eth1.json", qos);
    return found("fabric.pfc").at(0);
  }

  void add_idle_card(const std::string& driver, const std::string& model, const std::string& netdev) {
    const std::string function = "/sys/bus/pci/devices/0000:5e:00.4";
    host_.remove(function).file(function + "/class", "0x020000\n").file(function + "/device", model);
    host_.link(function + "/driver", "../" + driver).directory(function + "/net/" + netdev);
  }

  void route_by(const std::string& netdev) {
    host_.file("/nfsordma/routes.json",
               compact_json(encode(std::vector{host::Route{"192.0.2.10", "192.0.2.10", "192.0.2.20", netdev}})));
  }

  FakeHost host_;
};

TEST_F(Cards, AHealthyOneGetsNoComplaint) { EXPECT_THAT(complaints(host_), IsEmpty()); }

TEST_F(Cards, EachWayOfKeepingAClassLosslessIsKnown) {
  const std::string off = R"({"pause": {"rx": false, "tx": false}, "pfc": [], "rules": []})";
  EXPECT_THAT(pfc_with(off), testing::StartsWith("warn fabric.pfc: eth1 has no PFC and no pause"));
  EXPECT_THAT(pfc_with(replace_all(off, "false", "true")), testing::StartsWith("pass"));
  EXPECT_THAT(pfc_with(R"({"rules": []})"), testing::StartsWith("unknown"));
  EXPECT_THAT(pfc_with(replace_all(off, "[],", "[3],")),
              AllOf(HasSubstr("priority 0 on eth1"), HasSubstr("dscp-prio 26:3")));
  EXPECT_THAT(pfc_with(R"({"pfc": [3], "rules": [{"selector": 5, "protocol": 8, "priority": 3}]})"),
              testing::StartsWith("unknown"))
      << "The firmware decides for a DSCP with no rule.";
  host_.file("/sys/class/net/eth1/ecn/roce_np/enable/0", "1").file("/sys/class/net/eth1/ecn/roce_rp/enable/0", "1");
  EXPECT_THAT(pfc_with(off), HasSubstr("relies on ECN"));
}

TEST_F(Cards, OnAVlanOverABondEachMemberIsJudgedByTheTag) {
  const std::string by_tag = R"({"pfc": [3], "rules": []})";
  host_.with_interface("eth1", "vlan")
      .with_interface("bond0", "bond")
      .link("/sys/class/net/eth1/lower_bond0", "../bond0");
  for (const std::string member : {"p0", "p1"}) {
    host_.with_interface(member).link("/sys/class/net/bond0/lower_" + member, "../" + member);
  }
  host_.file("/nfsordma/qos-p0.json", by_tag).file("/nfsordma/qos-p1.json", replace_all(by_tag, "3", "4"));
  EXPECT_THAT(found("fabric.pfc"), Each(testing::StartsWith("unknown")));
  host_.file("/proc/net/vlan/eth1", "INGRESS priority mappings: 2:4\n EGRESS priority mappings: 0:1 2:3 \n");
  EXPECT_THAT(found("fabric.pfc"), ElementsAre(AllOf(testing::StartsWith("warn"), HasSubstr("priority 3 on p1")),
                                               AllOf(testing::StartsWith("pass"), HasSubstr("priority 3 on p0"))));
}

TEST_F(Cards, TheVendorsForcedClassOutranksTheDefaultAndAServerAloneKnowsNone) {
  EXPECT_THAT(found("fabric.pfc", Role::server), ElementsAre(HasSubstr("each client chooses the ToS")));
  host_.file(card_device + "/tc/1/traffic_class", "Global tclass=2\n");
  EXPECT_THAT(complaints(host_), ElementsAre(HasSubstr("Write 106 to " + card_device + "/tc/1/traffic_class")));
}

TEST_F(Cards, WhatSlowsAPortThatNfsDoesNotTakeIsNotShown) {
  host_.file(card_function + "/iommu_group/type", "DMA")
      .file(card_function + "/current_link_width", "1")
      .file(card_tos, "0");
  EXPECT_THAT(complaints(host_), testing::SizeIs(3));
  host_.with_sysfs("rxe").file("/sys/class/infiniband/rxe0/parent", "eth2").with_interface("eth2");
  host_.file("/etc/network/if-up.d/rdma", "rdma link add rxe0 type rxe netdev eth2\n");
  host_.file(rxe_port + "/gid_attrs/ndevs/0", "eth2")
      .file(rxe_port + "/gid_attrs/ndevs/1", "eth2")
      .remove(rxe_port + "/gids/0");
  route_by("eth2");
  EXPECT_THAT(complaints(host_, Role::client), IsEmpty());
}

TEST_F(Cards, AnIdleOneIsNamedWithItsModuleOnlyWhereNfsNeedsIt) {
  for (const auto& [driver, module] : {std::pair{"bnxt_en", "bnxt_re"},
                                       {"ice", "irdma"},
                                       {"i40e", "irdma"},
                                       {"cxgb4", "iw_cxgb4"},
                                       {"qede", "qedr"}}) {
    add_idle_card(driver, "0x37d0", "eth2");
    route_by("eth1");
    EXPECT_THAT(complaints(host_, Role::client), IsEmpty()) << driver;
    route_by("eth2");
    EXPECT_THAT(complaints(host_, Role::client).at(0),
                AllOf(testing::StartsWith("fail device.present"), HasSubstr(std::string("modprobe ") + module)));
  }
  add_idle_card("i40e", "0x1572", "eth2");
  EXPECT_THAT(found("device.present"), Each(testing::StartsWith("pass"))) << "An X710 has no RDMA.";
  add_idle_card("ice", "0x1592", "eth2");
  host_.directory("/sys/module/irdma").with_interface("bond0", "bond").link("/sys/class/net/eth2/master", "../bond0");
  EXPECT_THAT(complaints(host_, Role::client).at(0),
              AllOf(HasSubstr("Take eth2 out of bond0"), Not(HasSubstr("modprobe"))));
}

TEST_F(Cards, OneWithNoCounterOfLossIsUnknown) {
  EXPECT_THAT(found("fabric.errors"), ElementsAre(testing::StartsWith("pass")));
  host_.remove(card_port + "/hw_counters");
  EXPECT_THAT(found("fabric.errors"), ElementsAre(testing::StartsWith("unknown")));
}

}  // namespace
}  // namespace nfsordma::doctor
