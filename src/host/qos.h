#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/ethtool.h"
#include "host/rdma_devices.h"

struct nlmsghdr;

// Which priority RoCE traffic gets on an Ethernet port, and whether the port keeps that priority lossless.
namespace nfsordma::host {

inline constexpr const char* rdma_cm_settings = "/sys/kernel/config/rdma_cm";

constexpr unsigned dscp_of(unsigned tos) { return tos / 4; }
std::string tos_text(unsigned tos);  // "ToS 106 (DSCP 26)"

// An entry of DCB's table of applications.
struct PriorityRule {
  static constexpr unsigned by_udp_port = 3;
  static constexpr unsigned by_dscp = 5;

  unsigned selector = 0;
  unsigned protocol = 0;
  unsigned priority = 0;

  static void fields(auto& self, auto& field) {
    field("selector", self.selector);
    field("protocol", self.protocol);
    field("priority", self.priority);
  }
};

// Of a physical interface. What its driver does not tell is absent. Saved trees hold this.
struct Qos {
  std::optional<GlobalPause> pause;
  std::optional<std::vector<unsigned>> pfc;  // The priorities that have it.
  std::vector<PriorityRule> rules;
  std::optional<std::vector<unsigned>> ecn;  // Those on which the card both reports and obeys it.

  // Else the priority comes from the VLAN tag.
  bool trusts_dscp() const;
  // Of RoCE packets with that ToS, whose VLAN tag would have `tagged`. Nothing if that cannot be told.
  std::optional<unsigned> priority_of(unsigned tos, std::optional<unsigned> tagged) const;

  static void fields(auto& self, auto& field) {
    field("pause", self.pause);
    field("pfc", self.pfc);
    field("rules", self.rules);
  }
};

// Of this host, without `ecn`.
Qos ask_for_qos(const std::string& netdev);
void add_dcb_reply(Qos& qos, const nlmsghdr* reply);

// Only NVIDIA's own driver shows it.
std::optional<std::vector<unsigned>> read_ecn(const Tree& tree, const std::string& netdev);

// The priority in the tag that a VLAN interface gives a ToS. Nothing if its map cannot be read, which takes root.
std::optional<unsigned> tag_priority(const std::string& vlan_status, unsigned tos);
std::string read_vlan_status(const Tree& tree, const std::string& netdev);

// The file for rdma_cm's default on a port. It is there only after a mkdir of the device's directory.
std::string default_tos_path(const std::string& device, unsigned port);

// NVIDIA's own driver can force one ToS on every connection of a port.
std::string forced_tos_path(const std::string& device, unsigned port);
std::optional<unsigned> read_forced_tos(const Tree& tree, const std::string& device, unsigned port);

}  // namespace nfsordma::host
