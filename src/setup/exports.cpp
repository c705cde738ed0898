#include "setup/exports.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/address.h"
#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "host/mount_options.h"
#include "setup/templates.h"

namespace nfsordma::setup {

namespace {

// As a string of '0' and '1', cut to the prefix. exportfs also takes a dotted netmask.
std::optional<std::string> network_bits(const std::string& text) {
  const auto bits_of = [](std::string_view numeric) {
    std::string bits;
    const auto address = Address::parse(std::string(numeric));
    for (const std::byte byte : address ? address->bytes() : std::span<const std::byte>()) {
      bits += fmt::format("{:08b}", std::to_integer<unsigned>(byte));
    }
    return bits;
  };
  const auto [host, mask] = split_once(text, '/');
  const std::string bits = bits_of(host);
  const std::size_t length = mask.empty() ? bits.size() : parse_number(mask).value_or(bits_of(mask).find('0'));
  return bits.empty() ? std::nullopt : std::optional(fmt::format("{}:{}", bits.size(), bits.substr(0, length)));
}

}  // namespace

bool covers(const std::string& existing, const std::string& clients) {
  const auto outer = network_bits(existing);
  return existing == "*" || (outer && network_bits(clients).value_or("").starts_with(*outer));
}

bool may_be_outranked(const std::string& existing) {
  return existing.find_first_of("*?[@") != std::string::npos || existing.starts_with("gss/");
}

std::string parse_clients(const std::string& text) {
  const auto [host, prefix] = split_once(text, '/');
  const auto address = Address::parse(std::string(host));
  const auto length = parse_number(prefix);
  // The resolver also takes "10.1" and "010.0.0.1", and reads neither as an admin would.
  const bool plain =
      address && (address->is_ipv6() ? host.find('%') == std::string_view::npos : address->host() == host);
  if (!plain || (host.size() < text.size() && (!length || *length > (address->is_ipv6() ? 128 : 32)))) {
    throw bad_input(fmt::format("--clients must be an address or a network, not '{}'", text),
                    "Name the clients' RDMA network, such as 192.0.2.0/24 or 2001:db8::/64.");
  }
  return length ? fmt::format("{}/{}", address->host(), *length) : address->host();
}

std::string export_options(const std::string& extra) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=,:/@.+-";
  if (extra.find_first_not_of(allowed) != std::string::npos) {
    throw bad_input(fmt::format("'{}' is not a list of export options", extra),
                    "Write them as in exports(5), with commas and no spaces: ro,async");
  }
  return host::MountOptions(default_export_options() + "," + extra).text();
}

std::string choose_fsid(const std::string& path, const std::vector<host::ActiveExport>& active) {
  std::vector<std::string> taken;
  for (const host::ActiveExport& other : active) {
    if (const auto fsid = host::MountOptions(other.options).value("fsid")) {
      if (other.path == path) {
        return *fsid;
      }
      taken.push_back(*fsid);
    }
  }
  std::uint64_t hash = 0;
  for (const char letter : path) {
    hash = scramble(hash + static_cast<unsigned char>(letter));
  }
  // Far above the small numbers that people choose, and never 0, which would make it the NFSv4 root.
  for (std::uint64_t fsid = 1'000'000 + hash % 1'000'000'000; true; ++fsid) {
    if (std::find(taken.begin(), taken.end(), std::to_string(fsid)) == taken.end()) {
      return std::to_string(fsid);
    }
  }
}

}  // namespace nfsordma::setup
