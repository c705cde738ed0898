#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The words of NFS that every layer above shares.
namespace nfsordma {

enum class Transport { tcp, rdma };
constexpr auto names(Transport /*unused*/) { return std::array{"tcp", "rdma"}; }

inline std::string title_of(Transport transport) { return transport == Transport::rdma ? "RDMA" : "TCP"; }

// RFC 8267, section 9.
constexpr std::uint16_t default_port(Transport transport) { return transport == Transport::rdma ? 20049 : 2049; }

// HOST:/EXPORT
struct ExportName {
  std::string host;  // An IPv6 address has no brackets here.
  std::string path;

  // Nothing if the text does not have that form.
  static std::optional<ExportName> match(const std::string& text);
  static ExportName parse(const std::string& text);

  std::string text() const;

  static void fields(auto& self, auto& field) {
    field("host", self.host);
    field("path", self.path);
  }
};

// Who the server takes us for, before it squashes anyone.
struct Identity {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;

  static Identity current();

  // "UID[:GID]" or "NAME[:GROUP]". Without a group: the user's own, or else the same number.
  static Identity parse(const std::string& text);

  // The supplementary groups: our own, or those of the account that has this user and group.
  std::vector<std::uint32_t> groups() const;

  bool operator==(const Identity&) const = default;

  static void fields(auto& self, auto& field) {
    field("uid", self.uid);
    field("gid", self.gid);
  }
};

}  // namespace nfsordma
