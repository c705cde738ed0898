#include <cstring>

#include "base/address.h"
#include "support/fake_verbs/card.h"

// librdmacm. Every address is the device's own, so the port alone finds a listener.
namespace nfsordma::fake_verbs {

struct Identifier : rdma_cm_id, Counted {
  enum class State { idle, resolved, routed, listening, connecting, requested, connected, ended };

  State state = State::idle;
  std::uint16_t port = 0;      // Unless it has bound none.
  Identifier* peer = nullptr;  // From the request until the end.
  std::uint8_t tos = 0;
};

namespace {

using State = Identifier::State;

// InfiniBand's reasons for a rejection, and the sizes to which it pads private data. iWARP has neither.
constexpr int invalid_service_id = 8;
constexpr int consumer_reject = 28;
constexpr std::size_t request_data_size = 56;
constexpr std::size_t reply_data_size = 196;

constexpr std::uint16_t first_free_port = 32768;

struct CmEvent : rdma_cm_event, Counted {
  std::array<std::byte, reply_data_size> private_data{};
};

struct CmChannel : rdma_event_channel, Counted {
  EventQueue<std::unique_ptr<CmEvent>> events;
};

Identifier& own(rdma_cm_id* id) { return *static_cast<Identifier*>(id); }
auto& events_of(rdma_event_channel* channel) { return static_cast<CmChannel*>(channel)->events; }

CmEvent& raise_event(Identifier& id, rdma_cm_event_type type, int status = 0) {
  auto event = std::make_unique<CmEvent>();
  CmEvent& queued = *event;
  static_cast<rdma_cm_event&>(queued) = {.id = &id, .event = type, .status = status};
  events_of(id.channel).push(std::move(event));
  return queued;
}

void reject(Identifier& client, int reason) {
  client.state = State::ended;
  raise_event(client, RDMA_CM_EVENT_REJECTED, card().profile.is_iwarp() ? -ECONNREFUSED : reason);
}

// Returns false if a fault has ended the step, with that event if the fault was the loss of the peer.
bool survives(Identifier& client, rdma_cm_event_type unanswered) {
  const auto fault = fault_of_step();
  if (fault) {
    client.state = State::ended;
    raise_event(client, fault == RDMA_CM_EVENT_DISCONNECTED ? unanswered : *fault, -ETIMEDOUT);
  }
  return !fault;
}

// An event gives the peer's limits on Reads from the side of the end that gets it.
void attach_offer(CmEvent& event, const rdma_conn_param& offer, std::size_t padded_size) {
  std::copy_n(static_cast<const std::byte*>(offer.private_data), offer.private_data_len, event.private_data.begin());
  event.param.conn = {
      .private_data = event.private_data.data(),
      .private_data_len = card().profile.is_iwarp() ? offer.private_data_len : static_cast<std::uint8_t>(padded_size),
      .responder_resources = offer.initiator_depth,
      .initiator_depth = offer.responder_resources};
}

// A depth of 255 means the device's most.
bool take_offer(Identifier& id, rdma_conn_param& offer, std::size_t most_data) {
  for (const auto& [depth, most] : {std::pair{&offer.responder_resources, card().profile.reads_served},
                                    {&offer.initiator_depth, card().profile.reads_issued}}) {
    *depth = *depth == RDMA_MAX_RESP_RES ? static_cast<std::uint8_t>(most) : *depth;
    if (*depth > most) {
      return false;
    }
  }
  if (id.qp == nullptr || offer.private_data_len > most_data) {
    return false;
  }
  static_cast<QueuePair*>(id.qp)->issues_reads = offer.initiator_depth > 0;
  static_cast<QueuePair*>(id.qp)->serves_reads = offer.responder_resources > 0;
  return true;
}

void store(sockaddr_storage& storage, const Address& address) { std::memcpy(&storage, address.get(), address.size()); }

void attach_to_device(Identifier& id) {
  id.verbs = &card().context;
  id.port_num = 1;
}

int bind_port(Identifier& id, const Address& local) {
  std::uint16_t port = local.port();
  if (port == 0) {
    for (port = first_free_port; card().ports.contains(port); ++port) {
    }
  }
  if (!card().ports.emplace(port, &id).second) {
    return refuse(EADDRINUSE);
  }
  id.port = port;
  store(id.route.addr.src_storage, local.with_port(port));
  attach_to_device(id);
  return 0;
}

void request_connection(Identifier& client, Identifier& listener, const rdma_conn_param& offer) {
  auto* server = new Identifier();
  server->channel = listener.channel;
  server->route.addr.src_storage = client.route.addr.dst_storage;
  server->route.addr.dst_storage = client.route.addr.src_storage;
  attach_to_device(*server);
  server->state = State::requested;
  server->peer = &client;
  client.state = State::connecting;
  client.peer = server;
  CmEvent& event = raise_event(*server, RDMA_CM_EVENT_CONNECT_REQUEST);
  event.listen_id = &listener;
  attach_offer(event, offer, request_data_size);
}

void establish(Identifier& id) {
  id.state = State::connected;
  id.qp->state = IBV_QPS_RTS;
  static_cast<QueuePair*>(id.qp)->peer = id.peer->qp->qp_num;
}

void connect_to_server(Identifier& client, const Server& server, const rdma_conn_param& offer) {
  client.state = State::connected;
  client.qp->state = IBV_QPS_RTS;
  static_cast<QueuePair*>(client.qp)->responder =
      server.accept({static_cast<const std::byte*>(offer.private_data), offer.private_data_len});
  attach_offer(raise_event(client, RDMA_CM_EVENT_ESTABLISHED),
               {server.private_data.data(), static_cast<std::uint8_t>(server.private_data.size())}, reply_data_size);
}

void fail_queue_pair(Identifier& id) {
  if (id.qp != nullptr) {
    enter_error_state(*static_cast<QueuePair*>(id.qp));
  }
}

// But for iWARP, the peer only gets an event. Its queue pair goes on until it disconnects too, or a request fails.
void leave_peer(Identifier& id) {
  if (Identifier* peer = std::exchange(id.peer, nullptr)) {
    if (peer->state != State::connected) {
      reject(*peer, consumer_reject);
    } else {
      raise_event(*peer, RDMA_CM_EVENT_DISCONNECTED);
      if (card().profile.is_iwarp()) {
        fail_queue_pair(*peer);
      }
    }
    peer->peer = nullptr;
    peer->state = State::ended;
  }
  id.state = State::ended;
}

// A listener takes with it the requests that nobody has read.
void destroy(Identifier& id) {
  leave_peer(id);
  const auto concerns_it = [&](const auto& event) { return event->id == &id || event->listen_id == &id; };
  while (const auto event = events_of(id.channel).take(concerns_it)) {
    if ((*event)->listen_id == &id) {
      destroy(own((*event)->id));
    }
  }
  card().ports.erase(id.port);
  delete &id;
}

}  // namespace

void break_connection(Identifier& id, rdma_cm_event_type type) {
  if (id.state == State::connected) {
    raise_event(id, type);
    leave_peer(id);
  }
  if (card().profile.is_iwarp()) {
    fail_queue_pair(id);
  } else if (id.qp != nullptr) {
    static_cast<QueuePair*>(id.qp)->is_frozen = true;
  }
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  if (!card().is_present) {
    return refuse<rdma_event_channel*>(ENODEV);
  }
  auto* channel = new CmChannel();
  channel->fd = channel->events.descriptor();
  return channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  const std::scoped_lock lock(card().mutex);
  delete static_cast<CmChannel*>(channel);
}

// Fails where the library would block.
int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const std::scoped_lock lock(card().mutex);
  auto next = events_of(channel).take();
  if (!next) {
    return refuse(EAGAIN);
  }
  *event = next->release();
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  delete static_cast<CmEvent*>(event);
  return 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space ps) {
  *id = new Identifier();
  **id = {.channel = channel, .context = context, .ps = ps};
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  const std::scoped_lock lock(card().mutex);
  destroy(own(id));
  return 0;
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  const std::scoped_lock lock(card().mutex);
  while (auto event = events_of(id->channel).take([&](const auto& each) { return each->id == id; })) {
    events_of(channel).push(std::move(*event));
  }
  id->channel = channel;
  return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  const std::scoped_lock lock(card().mutex);
  return bind_port(own(id), Address(*addr));
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return htons(own(id).port); }

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  const std::scoped_lock lock(card().mutex);
  own(id).state = State::listening;
  return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  const std::scoped_lock lock(card().mutex);
  const Address peer(*dst_addr);
  if (own(id).port == 0 && bind_port(own(id), src_addr == nullptr ? peer.with_port(0) : Address(*src_addr)) != 0) {
    return -1;
  }
  store(id->route.addr.dst_storage, peer);
  if (survives(own(id), RDMA_CM_EVENT_ADDR_ERROR)) {
    own(id).state = State::resolved;
    raise_event(own(id), RDMA_CM_EVENT_ADDR_RESOLVED);
  }
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  const std::scoped_lock lock(card().mutex);
  if (level != RDMA_OPTION_ID || optname != RDMA_OPTION_ID_TOS || optlen != 1 || own(id).state == State::routed) {
    return refuse(EINVAL);
  }
  own(id).tos = *static_cast<std::uint8_t*>(optval);
  return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  const std::scoped_lock lock(card().mutex);
  if (own(id).state != State::resolved) {
    return refuse(EINVAL);
  }
  if (survives(own(id), RDMA_CM_EVENT_ROUTE_ERROR)) {
    own(id).state = State::routed;
    raise_event(own(id), RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  return 0;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp* made = ::ibv_create_qp(pd, qp_init_attr);
  if (made == nullptr) {
    return -1;
  }
  const std::scoped_lock lock(card().mutex);
  made->state = IBV_QPS_INIT;
  static_cast<QueuePair*>(made)->id = &own(id);
  id->qp = made;
  return 0;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  std::unique_lock lock(card().mutex);
  ibv_qp* pair = std::exchange(id->qp, nullptr);
  lock.unlock();
  ::ibv_destroy_qp(pair);
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  const std::scoped_lock lock(card().mutex);
  *qp_attr_mask = IBV_QP_STATE;
  if (qp_attr->qp_state == IBV_QPS_INIT) {
    return 0;
  }
  if (own(id).peer == nullptr) {
    return refuse(EINVAL);
  }
  qp_attr->ah_attr = {.is_global = card().profile.fabric == Fabric::roce ? std::uint8_t{1} : std::uint8_t{0},
                      .port_num = id->port_num};
  qp_attr->ah_attr.grh.traffic_class = std::max(own(id).tos, own(id).peer->tos);  // Only the client sets one.
  return 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const std::scoped_lock lock(card().mutex);
  Identifier& client = own(id);
  rdma_conn_param offer = *conn_param;
  if (client.state != State::routed || !take_offer(client, offer, request_data_size)) {
    return refuse(EINVAL);
  }
  if (!survives(client, RDMA_CM_EVENT_UNREACHABLE)) {
    return 0;
  }
  const std::uint16_t port = Address(id->route.addr.dst_addr).port();
  if (card().servers.contains(port)) {
    connect_to_server(client, card().servers.at(port), offer);
  } else if (card().ports.contains(port) && card().ports.at(port)->state == State::listening) {
    request_connection(client, *card().ports.at(port), offer);
  } else {
    reject(client, invalid_service_id);
  }
  return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const std::scoped_lock lock(card().mutex);
  Identifier& server = own(id);
  rdma_conn_param offer = *conn_param;
  if (server.state != State::requested || server.peer->qp == nullptr || !take_offer(server, offer, reply_data_size)) {
    return refuse(EINVAL);
  }
  if (!survives(*server.peer, RDMA_CM_EVENT_UNREACHABLE)) {
    std::exchange(server.peer, nullptr)->peer = nullptr;
    server.state = State::ended;
    raise_event(server, RDMA_CM_EVENT_CONNECT_ERROR, -ETIMEDOUT);
    return 0;
  }
  static_cast<QueuePair*>(id->qp)->has_accepted = true;
  establish(server);
  establish(*server.peer);
  raise_event(server, RDMA_CM_EVENT_ESTABLISHED);
  attach_offer(raise_event(*server.peer, RDMA_CM_EVENT_ESTABLISHED), offer, reply_data_size);
  return 0;
}

int rdma_disconnect(rdma_cm_id* id) {
  const std::scoped_lock lock(card().mutex);
  fail_queue_pair(own(id));
  if (own(id).state != State::connected) {
    return refuse(EINVAL);
  }
  leave_peer(own(id));
  raise_event(own(id), RDMA_CM_EVENT_DISCONNECTED);
  return 0;
}

}  // extern "C"

}  // namespace nfsordma::fake_verbs
