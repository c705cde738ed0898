#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"

namespace nfsordma {

// An IPv4 or IPv6 address, with a port.
class Address {
 public:
  Address() = default;  // No address at all.
  explicit Address(const sockaddr& address);

  // Numeric text only.
  static std::optional<Address> parse(const std::string& text);

  // A name, a number, or a number in brackets. Blocks for as long as the resolver does.
  static Address look_up(const std::string& host);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const;
  int family() const { return storage_.ss_family; }
  bool is_ipv6() const { return family() == AF_INET6; }

  std::span<const std::byte> bytes() const;  // 4 or 16 of them.

  std::uint16_t port() const;
  Address with_port(std::uint16_t port) const;

  std::string host() const;  // "192.0.2.1", "2001:db8::1"
  std::string text() const;  // "192.0.2.1 port 2049"

 private:
  sockaddr_storage storage_{};
};

// A range of addresses.
class Subnet {
 public:
  // "192.0.2.0/24", "192.0.2.0/255.255.255.0", or one address.
  static std::optional<Subnet> parse(const std::string& text);

  bool contains(const Subnet& inner) const { return inner.bits_.starts_with(bits_); }
  bool overlaps(const Subnet& other) const { return contains(other) || other.contains(*this); }

 private:
  std::string bits_;  // The family, and then the prefix as '0' and '1'.
};

// Address::look_up, with a deadline. The process must have only one thread.
Address resolve(const std::string& host, Duration timeout = 15s);

// Each as Address::host spells it. None if the lookup fails. The process must have only one thread.
std::vector<std::string> all_addresses_of(const std::string& host);

}  // namespace nfsordma
