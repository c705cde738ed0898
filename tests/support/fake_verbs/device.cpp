#include "support/fake_verbs/device.h"

#include <gtest/gtest.h>

#include "support/fake_verbs/card.h"

namespace nfsordma::fake_verbs {
namespace {

// A request is still under way when the call that posted it returns. This thread carries it out, or the next poll does.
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

DataLock::DataLock(const ibv_cq* queue) {
  card().mutex.lock_shared();
  for (const auto& [number, pair] : card().queue_pairs) {
    served_ = pair->send_cq == queue && pair->responder ? pair : served_;
  }
  is_shared_ = served_ != nullptr && !card().fault && !card().disorder;
  if (!is_shared_) {
    card().mutex.unlock_shared();
    card().mutex.lock();
  }
}

DataLock::~DataLock() { is_shared_ ? card().mutex.unlock_shared() : card().mutex.unlock(); }

Device::Device(const Profile& profile, std::optional<std::uint64_t> seed) {
  const std::scoped_lock lock(card().mutex);
  if (card().is_present.exchange(true)) {
    throw std::logic_error("there already is a fake RDMA device");
  }
  card().profile = profile;
  card().counters = {};
  card().damages = false;
  card().registrations_left.reset();
  card().disorder = seed ? std::optional(std::mt19937_64(*seed)) : std::nullopt;
  card().fault.reset();
  card().device = {.node_type = profile.is_iwarp() ? IBV_NODE_RNIC : IBV_NODE_CA,
                   .transport_type = profile.is_iwarp() ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB};
  card().context = {.device = &card().device, .async_fd = card().events.emplace().descriptor(), .num_comp_vectors = 2};
  card().context.ops.poll_cq = poll_completions;
  card().context.ops.req_notify_cq = request_event;
  card().context.ops.post_send = post_sends;
  card().context.ops.post_recv = post_receives;
  card().context.ops.alloc_mw = allocate_window;
  card().context.ops.dealloc_mw = release_window;
  worker_ = std::thread(work_until_removed);
}

Device::~Device() {
  {
    const std::scoped_lock lock(card().mutex);
    card().is_present = false;
    card().servers.clear();
  }
  card().doorbell.notify_one();
  worker_.join();
  EXPECT_EQ(Counted::alive.exchange(0), 0) << "RDMA objects were not released";
}

void add(Counters& total, const Counters& part) {
  for (const auto count : {&Counters::sent, &Counters::written, &Counters::read, &Counters::in_datagrams,
                           &Counters::doorbells, &Counters::signalled, &Counters::local_invalidations}) {
    total.*count += part.*count;
  }
}

Counters counters() {
  const std::scoped_lock lock(card().mutex);
  Counters total = card().counters;
  for (const auto& [number, pair] : card().queue_pairs) {
    add(total, pair->counters);
  }
  return total;
}

void serve(std::uint16_t port, std::span<const std::byte> private_data,
           std::function<Responder(std::span<const std::byte>)> accept) {
  const std::scoped_lock lock(card().mutex);
  card().servers[port] = {{private_data.begin(), private_data.end()}, std::move(accept)};
}

void limit_registrations(unsigned count) {
  const std::scoped_lock lock(card().mutex);
  card().registrations_left = count;
}

void damage_transfers() {
  const std::scoped_lock lock(card().mutex);
  card().damages = true;
}

extern "C" {

const char* ibv_get_device_name(ibv_device* /*device*/) { return "fake0"; }

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  const std::scoped_lock lock(card().mutex);
  const Profile& profile = card().profile;
  *device_attr = {.vendor_id = profile.vendor,
                  .max_qp_wr = profile.queue_depth,
                  .max_sge = std::min(profile.send_sges, profile.receive_sges),
                  .max_sge_rd = profile.read_sges,
                  .max_cqe = profile.completions,
                  .max_qp_rd_atom = profile.reads_served,
                  .max_qp_init_rd_atom = profile.reads_issued};
  return 0;
}

// The parentheses keep off the header's macro of this name, which passes a whole ibv_port_attr.
int(ibv_query_port)(ibv_context* /*context*/, std::uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
  const std::scoped_lock lock(card().mutex);
  *reinterpret_cast<ibv_port_attr*>(port_attr) = {.state = IBV_PORT_ACTIVE,
                                                  .active_mtu = card().profile.mtu,
                                                  .max_msg_sz = card().profile.message_size,
                                                  .link_layer = card().profile.fabric == Fabric::infiniband
                                                                    ? std::uint8_t{IBV_LINK_LAYER_INFINIBAND}
                                                                    : std::uint8_t{IBV_LINK_LAYER_ETHERNET}};
  return 0;
}

}  // extern "C"

}  // namespace nfsordma::fake_verbs
