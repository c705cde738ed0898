// The native client reads 4 KiB at a time from a server on loopback, for callgrind to count its instructions.

#include <fmt/core.h>

#include "nfs/scripted_server.h"
#include "support/allocations.h"

namespace nfsordma::nfs {

bool transfer_block(Client& client, const Request& request) {
  client.queue(request);
  Completion done{};
  while (client.reap({&done, 1}, 1s) == 0) {
  }
  return done.result == static_cast<std::int32_t>(request.buffer.size());
}

[[gnu::noinline]] unsigned read_blocks(Client& client, const Request& request, unsigned count) {
  unsigned done = 0;
  while (done < count && transfer_block(client, request)) {
    ++done;
  }
  return done;
}

}  // namespace nfsordma::nfs

int main() try {
  using namespace nfsordma;
  const nfs::ScriptedServer server({});
  std::vector<std::byte> block(4_KiB);
  const auto client = nfs::connect(server.settings());
  const auto file = client->open("file", {.write = true});
  client->expose(block);
  nfs::transfer_block(*client, {true, 0, file.get(), 0, block});
  const std::size_t before = allocations_on_this_thread();
  const unsigned reads = nfs::read_blocks(*client, {false, 0, file.get(), 0, block}, 2000);
  fmt::print(R"({{"reads": {}, "allocations": {}}})", reads, allocations_on_this_thread() - before);
  return reads == 0 ? 1 : 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
