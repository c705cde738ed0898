#include "host/qos.h"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <cstring>

#include <fmt/format.h>

#include "base/fact.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/firewall.h"
#include "host/netlink.h"

namespace nfsordma::host {
namespace {

constexpr unsigned priority_count = 8;

template <class Value>
std::optional<Value> payload_of(const nlattr* attribute) {
  Value value{};
  if (attribute == nullptr || ::mnl_attr_get_payload_len(attribute) < sizeof value) {
    return std::nullopt;
  }
  std::memcpy(&value, ::mnl_attr_get_payload(attribute), sizeof value);
  return value;
}

std::vector<unsigned> priorities_where(const auto& holds) {
  std::vector<unsigned> priorities;
  for (unsigned priority = 0; priority < priority_count; ++priority) {
    if (holds(priority)) {
      priorities.push_back(priority);
    }
  }
  return priorities;
}

Qos ask_for_dcb(const std::string& netdev) {
  Qos qos;
  exchange(
      {NETLINK_ROUTE, RTM_GETDCB, NLM_F_ACK, "read the DCB settings of " + netdev},
      [&](nlmsghdr* request) {
        static_cast<dcbmsg*>(::mnl_nlmsg_put_extra_header(request, sizeof(dcbmsg)))->cmd = DCB_CMD_IEEE_GET;
        ::mnl_attr_put_strz(request, DCB_ATTR_IFNAME, netdev.c_str());
      },
      [&](const nlmsghdr* reply) { add_dcb_reply(qos, reply); });
  return qos;
}

}  // namespace

std::string tos_text(unsigned tos) { return fmt::format("ToS {} (DSCP {})", tos, dscp_of(tos)); }

// No attribute says so. A driver trusts DSCP for as long as it has a rule for one.
bool Qos::trusts_dscp() const {
  return any_of(rules, [](const PriorityRule& rule) { return rule.selector == PriorityRule::by_dscp; });
}

std::optional<unsigned> Qos::priority_of(unsigned tos, std::optional<unsigned> tagged) const {
  const auto rule_for = [&](unsigned selector, unsigned protocol) {
    return first_of(rules, [&](const auto& rule) { return rule.selector == selector && rule.protocol == protocol; });
  };
  const PriorityRule* for_roce = rule_for(PriorityRule::by_udp_port, roce_udp_port);
  if (trusts_dscp()) {
    if (const PriorityRule* rule = rule_for(PriorityRule::by_dscp, dscp_of(tos))) {
      return rule->priority;
    }
    // A DSCP with no rule keeps the priority that the firmware gave it. Only for the lowest do all cards agree.
    return dscp_of(tos) < 8 && for_roce == nullptr ? std::optional(0U) : std::nullopt;
  }
  // Broadcom's firmware obeys a rule for RoCE's port, and ConnectX's does not.
  return for_roce == nullptr || for_roce->priority == tagged ? tagged : std::nullopt;
}

void add_dcb_reply(Qos& qos, const nlmsghdr* reply) {
  const Attributes ieee =
      attributes_of(find_attribute(attributes_of(reply, sizeof(dcbmsg)), DCB_ATTR_IEEE, MNL_TYPE_NESTED));
  if (const auto pfc = payload_of<ieee_pfc>(find_attribute(ieee, DCB_ATTR_IEEE_PFC, MNL_TYPE_BINARY))) {
    qos.pfc = priorities_where([mask = unsigned{pfc->pfc_en}](unsigned each) { return (mask >> each & 1U) != 0; });
  }
  for (const nlattr* entry : attributes_of(find_attribute(ieee, DCB_ATTR_IEEE_APP_TABLE, MNL_TYPE_NESTED))) {
    if (const auto app = payload_of<dcb_app>(entry); app && ::mnl_attr_get_type(entry) == DCB_ATTR_IEEE_APP) {
      qos.rules.push_back({app->selector, app->protocol, app->priority});
    }
  }
}

Qos ask_for_qos(const std::string& netdev) {
  Qos qos = Fact<Qos>::from([&] { return ask_for_dcb(netdev); }).or_empty();
  qos.pause = Fact<std::optional<GlobalPause>>::from([&] { return ask_for_pause(netdev); }).or_empty();
  return qos;
}

std::optional<std::vector<unsigned>> read_ecn(const Tree& tree, const std::string& netdev) {
  const std::string directory = fmt::format("/sys/class/net/{}/ecn", netdev);
  if (!tree.shows(directory)) {
    return std::nullopt;
  }
  return priorities_where([&](unsigned priority) {
    return all_of(std::array{"roce_np", "roce_rp"}, [&](const char* role) {
      return tree.attribute(fmt::format("{}/{}/enable/{}", directory, role, priority)) == "1";
    });
  });
}

std::string read_vlan_status(const Tree& tree, const std::string& netdev) {
  const auto lines = tree.grep("/proc/net/vlan/" + netdev, [](auto line) { return mentions(line, {"EGRESS"}); });
  return lines.empty() ? "" : lines.front().text;
}

// " EGRESS priority mappings: 2:3 4:4", from a socket's priority to the tag's. The others get 0.
std::optional<unsigned> tag_priority(const std::string& vlan_status, unsigned tos) {
  constexpr std::array<unsigned, 4> socket_priorities{0, 2, 6, 4};  // The kernel's rt_tos2priority.
  for (const std::string_view mapping : words(vlan_status)) {
    if (const auto [from, to] = split_once(mapping, ':'); parse_number(from) == socket_priorities.at(tos / 8 % 4)) {
      return parse_number(to);
    }
  }
  return vlan_status.empty() ? std::nullopt : std::optional(0U);
}

std::string default_tos_path(const std::string& device, unsigned port) {
  return fmt::format("{}/{}/ports/{}/default_roce_tos", rdma_cm_settings, device, port);
}

std::string forced_tos_path(const std::string& device, unsigned port) {
  return fmt::format("{}/{}/tc/{}/traffic_class", rdma_class, device, port);
}

// "Global tclass=106"
std::optional<unsigned> read_forced_tos(const Tree& tree, const std::string& device, unsigned port) {
  const auto lines = tree.grep(forced_tos_path(device, port), [](auto line) { return line.starts_with("Global"); });
  return lines.empty() ? std::nullopt : parse_number(trim(split_once(lines.front().text, '=').second));
}

}  // namespace nfsordma::host
