// rogue_server ADDRESS PORT HABIT: answers one connection's first RPC-over-RDMA call as no real server can be made to.
// HABIT is wrong-xid, no-credits, beyond-chunk or silence.

#include <cstdio>

#include "base/memory.h"
#include "rpc/xdr.h"
#include "verbs/connection.h"

namespace nfsordma {
namespace {

void misbehave(const Address& address, const std::string& habit) {
  const Deadline deadline(60s);
  verbs::Endpoint listener = verbs::Endpoint::listening_on(address);
  static_cast<void>(std::fputs("listening\n", stderr));
  const PageBuffer memory(4_KiB);
  verbs::Connection connection(listener.next_request(deadline).value(), {}, verbs::Waiting::poll);
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(memory.bytes().data()), 4_KiB,
                connection.register_memory(memory.bytes(), IBV_ACCESS_LOCAL_WRITE).lkey};
  ibv_recv_wr receive{.sg_list = &piece, .num_sge = 1};
  connection.post(receive);
  connection.accept(deadline);
  ibv_wc completion{};
  wait_until(deadline, [&] { return !connection.poll({&completion, 1}).empty(); });

  const std::uint32_t xid = rpc::XdrReader(memory.bytes()).u32() + (habit == "wrong-xid" ? 1 << 20 : 0);
  rpc::XdrWriter reply(memory.bytes());
  reply.u32(xid).u32(1).u32(habit == "no-credits" ? 0 : 8);
  // RDMA_NOMSG, with a Reply chunk of one segment.
  reply.u32(1).u32(0).u32(0).u32(1).u32(1).u32(0).u32(habit == "beyond-chunk" ? 1 << 30 : 24).u64(0);
  piece.length = static_cast<std::uint32_t>(reply.written().size());
  if (ibv_send_wr send{.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND}; habit != "silence") {
    connection.post(send);
  }
  std::array<pollfd, 2> fds{};
  connection.prepare_to_sleep(fds);
  wait_for_any(fds, deadline);
}

}  // namespace
}  // namespace nfsordma

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    nfsordma::misbehave(
        nfsordma::Address::look_up(words.at(0)).with_port(static_cast<std::uint16_t>(std::stoul(words.at(1)))),
        words.at(2));
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
