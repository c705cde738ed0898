#include "host/firewall.h"

#include "support/support.h"

namespace nfsordma::host {
namespace {

using Judged = Verdict::Kind;

const Packet roce_packet{"udp", roce_udp_port, "eth1"};
const std::string roce_match =
    R"({"match": {"op": "==", "left": {"payload": {"protocol": "udp", "field": "dport"}}, "right": {"set": [53, {"range": [4000, 5000]}]}}})";

// The rules are pairs of a chain and its statements.
Verdict verdict_of(const std::string& policy, const std::vector<std::pair<std::string, std::string>>& rules,
                   const std::string& table = "filter") {
  const Json common{{"family", "inet"}, {"table", table}};
  Json chain{{"name", "input"}, {"type", "filter"}, {"hook", "input"}, {"policy", policy}};
  chain.update(common);
  Json all = Json::array({{{"chain", chain}}});
  for (const auto& [name, statements] : rules) {
    Json rule{{"chain", name}, {"handle", all.size()}, {"expr", parse_json("[" + statements + "]")}};
    rule.update(common);
    all.push_back({{"rule", rule}});
  }
  return Firewall(compact_json({{"nftables", all}})).judge(roce_packet);
}

TEST(Firewall, FollowsRulesJumpsAndThePolicy) {
  const std::string accept = R"({"accept": null})";
  const std::string jump = R"({"jump": {"target": "more"}})";
  EXPECT_EQ(verdict_of("accept", {}).kind, Judged::accepted);
  EXPECT_EQ(verdict_of("drop", {}).culprit, "the policy of chain input");
  EXPECT_EQ(verdict_of("accept", {{"input", roce_match + R"(, {"drop": null})"}}).kind, Judged::dropped);
  EXPECT_EQ(verdict_of("drop", {{"input", jump}, {"more", roce_match + "," + accept}}).kind, Judged::accepted);
  EXPECT_EQ(verdict_of("drop", {{"input", jump}, {"more", R"({"return": null})"}, {"more", accept}}).kind,
            Judged::dropped);
  EXPECT_THAT(error_of([&] { verdict_of("drop", {{"input", jump}, {"more", jump}}); }), HasSubstr("too many"));
}

TEST(Firewall, WhatDependsOnTheSenderIsNotCalledDropped) {
  const std::string from_fabric =
      R"({"match": {"op": "==", "left": {"payload": {"protocol": "ip", "field": "saddr"}}, "right": "192.0.2.2"}})";
  EXPECT_EQ(verdict_of("drop", {{"input", from_fabric + R"(, {"accept": null})"}}).kind, Judged::depends);
}

TEST(Firewall, TheFixIsInTheWordsOfWhateverManagesIt) {
  EXPECT_THAT(verdict_of("drop", {}, "firewalld").command_to_allow(roce_packet), HasSubstr("--add-port=4791/udp"));
  EXPECT_EQ(verdict_of("drop", {}).command_to_allow(roce_packet),
            "nft insert rule inet filter input iifname eth1 udp dport 4791 accept");
}

}  // namespace
}  // namespace nfsordma::host
