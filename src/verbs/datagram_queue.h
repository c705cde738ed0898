#pragma once

#include "verbs/connection.h"

namespace nfsordma::verbs {

// An unreliable queue pair beside a connection, whose memory, completion queue and path it shares.
class DatagramQueue : NonMovable {
 public:
  DatagramQueue(Connection& beside, QueueSizes sizes);

  std::uint32_t number() const { return queue_pair_->qp_num; }
  std::uint32_t key() const { return key_; }  // The device drops a datagram that lacks it.
  unsigned inline_limit() const { return inline_limit_; }

  // Aims a request at a queue of the connection's peer, once the connection is made.
  void address(ibv_send_wr& request, std::uint32_t peer_queue, std::uint32_t peer_key);

  void post(ibv_send_wr& first) {
    ibv_send_wr* refused = nullptr;
    check_code(::ibv_post_send(queue_pair_.get(), &first, &refused), "post a datagram");
  }
  void post(ibv_recv_wr& first) {
    ibv_recv_wr* refused = nullptr;
    check_code(::ibv_post_recv(queue_pair_.get(), &first, &refused), "post a receive for a datagram");
  }

 private:
  Connection& beside_;
  std::uint32_t key_;  // Its top bit is clear: a Q_Key with that bit set needs privilege.
  unsigned inline_limit_;
  Handle<ibv_ah, ::ibv_destroy_ah> path_;
  Handle<ibv_qp, ::ibv_destroy_qp> queue_pair_;
};

}  // namespace nfsordma::verbs
