#pragma once

#include <rdma/rdma_cma.h>

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"
#include "verbs/limits.h"

namespace nfsordma::verbs {

// A copy of a connection manager's event, which librdmacm lends only until it is acknowledged.
struct Event {
  rdma_cm_event_type type{};
  int status = 0;
  rdma_cm_id* id = nullptr;
  std::vector<std::byte> private_data;  // InfiniBand and RoCE pad it with zeros.
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
};

// A connection manager's id, with an event channel of its own. Like NFS, we find device, port and GID by IP address.
//
// Errors carry a code: ENODEV (no RDMA device), ENETUNREACH (none on the route), EHOSTUNREACH (no such neighbour),
// ECONNREFUSED (nobody listens), ECONNABORTED (rejected) or ETIMEDOUT (no answer).
class Endpoint {
 public:
  // Bound to the device that leads to the peer, and ready to connect. With no ToS it gets the port's default, as NFS
  // does.
  static Endpoint toward(const Address& peer, const Deadline& deadline, const std::optional<Address>& source = {},
                         std::optional<std::uint8_t> tos = {});

  // Port 0 takes any free one.
  static Endpoint listening_on(const Address& local);

  // On a listener: the next peer that asks to connect, not yet accepted.
  std::optional<Endpoint> next_request(const Deadline& deadline);

  std::optional<Event> next_event(const Deadline& deadline);
  Event expect(rdma_cm_event_type type, const Deadline& deadline);

  // Why connecting failed, for an errno value.
  Error failure(int code, int reason = 0) const;

  rdma_cm_id* id() const { return id_.get(); }
  int descriptor() const { return channel_->fd; }
  std::uint16_t local_port() const;
  std::string device_name() const;
  PortLimits limits() const;
  unsigned route_tos() const;  // On RoCE, after `toward`.
  bool is_iwarp() const { return id()->verbs->device->transport_type == IBV_TRANSPORT_IWARP; }
  bool is_roce() const;
  const std::string& peer_name() const { return peer_name_; }

  // What the peer asked for, on an endpoint that came from next_request.
  const Event& request() const { return request_; }

 private:
  explicit Endpoint(std::string peer_name);

  void create_id();  // Not in the constructor: next_request adopts the id that comes with the event.
  void resolve_address(const Address& peer, const std::optional<Address>& source, const Deadline& deadline);

  std::string peer_name_;
  Event request_;
  Handle<rdma_event_channel, ::rdma_destroy_event_channel> channel_;
  Handle<rdma_cm_id, ::rdma_destroy_id> id_;
};

}  // namespace nfsordma::verbs
