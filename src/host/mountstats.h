#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace nfsordma::host {

// An `xprt:` line. A connection belongs to the NFS client, which several mounts may share.
struct ConnectionCounters {
  std::string protocol;  // "tcp", "rdma", "udp"
  std::uint64_t connects = 0;
  std::uint64_t calls = 0;
  std::uint64_t replies = 0;
  std::uint64_t bytes_placed = 0;  // Written straight into our memory by the server, over RDMA.
  std::uint64_t bad_messages = 0;  // Calls that could not be built and replies that could not be read, over RDMA.
};

// A per-operation line. The bytes include RPC headers, and data that travelled in RDMA chunks.
struct OperationCounters {
  std::uint64_t calls = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
};

// One NFS mount in /proc/self/mountstats. All but `connections` belong to its superblock alone.
struct MountCounters {
  std::string source;
  std::string path;
  std::string options;
  Duration age{};
  bool uses_pnfs = false;
  std::uint64_t bytes_read = 0;  // From and to the server, so never from the cache.
  std::uint64_t bytes_written = 0;
  std::vector<ConnectionCounters> connections;
  std::map<std::string, OperationCounters, std::less<>> operations;

  // Zeros for an operation that this NFS version lacks.
  OperationCounters operation(std::string_view name) const;

  // Takes in another client's connections and counts.
  MountCounters& operator+=(const MountCounters& other);
};

// The NFS mounts, in the order of mounting. Throws on a counter line that it cannot read.
std::vector<MountCounters> parse_mountstats(std::string_view text);

}  // namespace nfsordma::host
