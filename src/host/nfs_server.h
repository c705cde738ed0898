#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The running state of Linux's NFS server.
namespace nfsordma::host {

inline constexpr const char* portlist_path = "/proc/fs/nfsd/portlist";

struct Listener {
  std::string protocol;
  std::uint16_t port = 0;

  bool operator==(const Listener&) const = default;
};

// Without repeats: the kernel lists each listener once for IPv4 and once for IPv6.
std::vector<Listener> parse_portlist(std::string_view text);
std::vector<Listener> read_listeners();

bool nfs_server_is_running();

// A line of etab, the table that exportfs keeps: one client of one path, with every option spelled out.
struct ActiveExport {
  std::string path;
  std::string client;
  std::string options;
};

std::vector<ActiveExport> parse_etab(std::string_view text);
std::vector<ActiveExport> read_active_exports();

}  // namespace nfsordma::host
