#pragma once

#include <cstdint>
#include <string>

#include "host/tree.h"

// Whether this host's nftables rules let a packet in. iptables, firewalld and ufw all end up there on today's systems.
namespace nfsordma::host {

inline constexpr std::uint16_t roce_udp_port = 4791;
inline constexpr std::uint16_t port_mapper_udp_port = 3935;  // iwpmd

// The first of a new flow. What is left empty may be anything.
struct Packet {
  std::string protocol;  // "udp", "tcp"
  std::uint16_t port = 0;
  std::string netdev;
  std::string source;
  std::string destination;
};

struct Verdict {
  enum class Kind { accepted, dropped, depends };

  Kind kind = Kind::accepted;
  std::string family;  // These name the chain that input enters, and that drops it or may.
  std::string table;
  std::string chain;
  std::string culprit;  // "the policy of chain input", "rule 4 of chain input"

  // Lets such packets in, in the words of whatever manages those rules.
  std::string command_to_allow(const Packet& packet) const;
};

class Firewall {
 public:
  Firewall() = default;
  explicit Firewall(std::string ruleset) : ruleset_(std::move(ruleset)) {}  // From `nft -j list ruleset`.

  Verdict judge(const Packet& packet) const;

 private:
  std::string ruleset_;
};

Firewall read_firewall(const Tree& tree);

}  // namespace nfsordma::host
