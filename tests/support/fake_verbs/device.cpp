#include "support/fake_verbs/device.h"

#include <gtest/gtest.h>

#include "support/fake_verbs/card.h"

namespace nfsordma::fake_verbs {
namespace {

// On a thread of its own, so that a request is still under way when the call that posted it returns.
void work_until_removed() {
  std::unique_lock lock(card().mutex);
  while (card().is_present) {
    transfer_all();
    card().doorbell.wait(lock);
  }
}

}  // namespace

Card& card() {
  static Card only;
  return only;
}

Device::Device(const Limits& limits) {
  const std::lock_guard lock(card().mutex);
  if (card().is_present.exchange(true)) {
    throw std::logic_error("there already is a fake RDMA device");
  }
  card().limits = limits;
  card().counters = {};
  card().damages = false;
  card().device = {.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};
  card().context = {.device = &card().device, .num_comp_vectors = 2};
  card().context.ops.poll_cq = poll_completions;
  card().context.ops.req_notify_cq = request_event;
  card().context.ops.post_send = post_sends;
  card().context.ops.post_recv = post_receives;
  worker_ = std::thread(work_until_removed);
}

Device::~Device() {
  {
    const std::lock_guard lock(card().mutex);
    card().is_present = false;
  }
  card().doorbell.notify_one();
  worker_.join();
  EXPECT_EQ(Counted::alive.exchange(0), 0) << "RDMA objects were not released";
}

Counters counters() {
  const std::lock_guard lock(card().mutex);
  return card().counters;
}

void damage_transfers() {
  const std::lock_guard lock(card().mutex);
  card().damages = true;
}

extern "C" {

const char* ibv_get_device_name(ibv_device* /*device*/) { return "fake0"; }

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  const std::lock_guard lock(card().mutex);
  const Limits& limits = card().limits;
  *device_attr = {.max_qp_wr = limits.queue_depth,
                  .max_sge = 1,
                  .max_cqe = limits.completions,
                  .max_qp_rd_atom = limits.reads_in_flight,
                  .max_qp_init_rd_atom = limits.reads_in_flight};
  return 0;
}

// The parentheses keep off the header's macro of this name, which passes a whole ibv_port_attr.
int(ibv_query_port)(ibv_context* /*context*/, std::uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
  const std::lock_guard lock(card().mutex);
  *reinterpret_cast<ibv_port_attr*>(port_attr) = {
      .state = IBV_PORT_ACTIVE, .active_mtu = card().limits.mtu, .max_msg_sz = card().limits.message_size};
  return 0;
}

}  // extern "C"

}  // namespace nfsordma::fake_verbs
