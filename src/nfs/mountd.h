#pragma once

#include <vector>

#include "nfs/client.h"

// The MOUNT protocol (RFC 1813, appendix I), through libnfs. It runs over TCP, whatever NFS itself uses.
namespace nfsordma::nfs {

struct ListedExport {
  std::string path;
  std::vector<std::string> clients;  // Empty for everyone.

  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("clients", self.clients);
  }
};

std::vector<ListedExport> list_exports(const Address& server, Duration timeout);

// The NFSv3 handle of the export. The server's list of mounts is left as it was.
std::vector<std::byte> mount_root_handle(const Settings& settings);

}  // namespace nfsordma::nfs
