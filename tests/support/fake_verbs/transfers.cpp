#include <algorithm>

#include "support/fake_verbs/card.h"

// What a card does with a request: check it at both ends, and move its bytes. Each step returns the sender's status.
namespace nfsordma::fake_verbs {
namespace {

using Bytes = std::span<std::byte>;

// A datagram's receive begins with room for the global routing header.
constexpr std::uint32_t routing_header = 40;

void move_bytes(Bytes from, Bytes to, std::uint64_t& counter) {
  std::copy(from.begin(), from.end(), to.begin());
  counter += from.size();
  if (card().damages && !from.empty()) {
    // Not a flipped bit, which a Write and the Read that checks it would flip back.
    to[from.size() - 1] = static_cast<std::byte>(std::to_integer<unsigned>(from.back()) + 1);
  }
}

bool can_receive(const QueuePair* pair) {
  return pair != nullptr && (pair->state == IBV_QPS_RTR || pair->state == IBV_QPS_RTS);
}

// A fault at the responder ends its side too.
ibv_wc_status fail_at(QueuePair& target, ibv_wc_status senders_status) {
  enter_error_state(target);
  return senders_status;
}

ibv_wc arrival(const ibv_send_wr& request, ibv_wc_opcode opcode, std::size_t length) {
  ibv_wc entry{.opcode = opcode, .byte_len = static_cast<std::uint32_t>(length)};
  if (request.opcode != IBV_WR_SEND) {
    entry.imm_data = request.imm_data;
    entry.wc_flags = IBV_WC_WITH_IMM;
  }
  return entry;
}

ibv_wc_status send_to(QueuePair& target, const ibv_send_wr& request, Bytes data) {
  if (target.receives.empty()) {
    return IBV_WC_RNR_RETRY_EXC_ERR;
  }
  const bool is_datagram = target.qp_type == IBV_QPT_UD;
  const std::size_t header = is_datagram ? routing_header : 0;
  const auto buffer = reach(target.pd, target.receives.front().sge, IBV_ACCESS_LOCAL_WRITE);
  if (!buffer) {
    finish_receive(target, {.status = IBV_WC_LOC_PROT_ERR});
    return fail_at(target, IBV_WC_REM_OP_ERR);
  }
  if (header + data.size() > buffer->size()) {
    finish_receive(target, {.status = IBV_WC_LOC_LEN_ERR});
    return fail_at(target, IBV_WC_REM_INV_REQ_ERR);
  }
  move_bytes(data, buffer->subspan(header), is_datagram ? card().counters.in_datagrams : card().counters.sent);
  finish_receive(target, arrival(request, IBV_WC_RECV, header + data.size()));
  return IBV_WC_SUCCESS;
}

std::optional<Bytes> remote_range(const QueuePair& target, const ibv_send_wr& request, Bytes local, unsigned access) {
  const auto length = static_cast<std::uint32_t>(local.size());
  return reach(target.pd, {request.wr.rdma.remote_addr, length, request.wr.rdma.rkey}, access);
}

ibv_wc_status write_to(QueuePair& target, const ibv_send_wr& request, Bytes data) {
  const auto remote = remote_range(target, request, data, IBV_ACCESS_REMOTE_WRITE);
  if (!remote) {
    return fail_at(target, IBV_WC_REM_ACCESS_ERR);
  }
  const bool takes_receive = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  if (takes_receive && target.receives.empty()) {
    return IBV_WC_RNR_RETRY_EXC_ERR;
  }
  move_bytes(data, *remote, card().counters.written);
  if (takes_receive) {
    finish_receive(target, arrival(request, IBV_WC_RECV_RDMA_WITH_IMM, data.size()));
  }
  return IBV_WC_SUCCESS;
}

ibv_wc_status read_from(QueuePair& target, const ibv_send_wr& request, Bytes sink) {
  if (!target.serves_reads) {
    return fail_at(target, IBV_WC_REM_INV_REQ_ERR);
  }
  const auto remote = remote_range(target, request, sink, IBV_ACCESS_REMOTE_READ);
  if (!remote) {
    return fail_at(target, IBV_WC_REM_ACCESS_ERR);
  }
  move_bytes(*remote, sink, card().counters.read);
  return IBV_WC_SUCCESS;
}

// The sender never learns what became of it.
ibv_wc_status transfer_datagram(const ibv_send_wr& request, Bytes data) {
  if (data.size() > std::size_t{128} << card().limits.mtu) {  // IBV_MTU_256 is 1.
    return IBV_WC_LOC_LEN_ERR;
  }
  QueuePair* target = find_queue_pair(request.wr.ud.remote_qpn);
  if (can_receive(target) && target->qp_type == IBV_QPT_UD && target->datagram_key == request.wr.ud.remote_qkey) {
    send_to(*target, request, data);
  }
  return IBV_WC_SUCCESS;
}

ibv_wc_status transfer_reliably(const QueuePair& pair, const ibv_send_wr& request, Bytes local) {
  if (local.size() > card().limits.message_size) {
    return IBV_WC_LOC_LEN_ERR;
  }
  QueuePair* target = find_queue_pair(pair.peer);
  if (!can_receive(target)) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  switch (request.opcode) {
    case IBV_WR_RDMA_READ:
      return pair.issues_reads ? read_from(*target, request, local) : IBV_WC_LOC_QP_OP_ERR;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return write_to(*target, request, local);
    default:
      return send_to(*target, request, local);
  }
}

ibv_wc_status transfer(const QueuePair& pair, Send& send) {
  const ibv_send_wr& request = send.request;
  std::optional<Bytes> local = send.inline_data;
  if ((request.send_flags & IBV_SEND_INLINE) == 0) {
    local = reach(pair.pd, send.sge, request.opcode == IBV_WR_RDMA_READ ? unsigned{IBV_ACCESS_LOCAL_WRITE} : 0);
  }
  if (!local) {
    return IBV_WC_LOC_PROT_ERR;
  }
  return pair.qp_type == IBV_QPT_UD ? transfer_datagram(request, *local) : transfer_reliably(pair, request, *local);
}

}  // namespace

void transfer_all() {
  for (const auto& [number, pair] : card().queue_pairs) {
    while (!pair->sends.empty()) {
      const ibv_wc_status status = transfer(*pair, pair->sends.front());
      finish_send(*pair, status);
      if (status != IBV_WC_SUCCESS) {
        enter_error_state(*pair);
      }
    }
  }
}

}  // namespace nfsordma::fake_verbs
