#include "verbs/endpoint.h"

#include <fcntl.h>

#include <fmt/format.h>

#include "base/files.h"

namespace nfsordma::verbs {
namespace {

constexpr int listen_backlog = 8;

// The InfiniBand CM's reason 8, "invalid service ID".
constexpr int no_such_service = 8;

// The kernel can miss a neighbour's answer that comes very quickly, and then looks again only at its timeout.
constexpr int address_try_ms = 500;

// Its driver, qedr, has no datagram queue pairs even on RoCE, and no capability flag says so.
constexpr std::uint32_t qlogic = 0x1077;

constexpr const char* install_provider =
    "Install the device's provider library (ibverbs-providers on Debian, libibverbs on RHEL), and run: modprobe "
    "rdma_ucm";

Handle<rdma_event_channel, ::rdma_destroy_event_channel> open_event_channel() {
  if (list_directory("/sys/class/infiniband").empty()) {
    throw cannot_test("this host has no RDMA device",
                      "With an RDMA card, load its driver. Without one, run: nfsordma setup rxe NETDEV", ENODEV);
  }
  Handle<rdma_event_channel, ::rdma_destroy_event_channel> channel(::rdma_create_event_channel());
  if (const int code = errno; !channel) {
    throw cannot_test(
        "the kernel has an RDMA device, but librdmacm cannot use it: " + errno_text(code),
        code == EMFILE ? "Each connection takes two descriptors. Raise `ulimit -n`, or use fewer." : install_provider);
  }
  // librdmacm drops some events by itself, and would then wait for the next with no deadline.
  check(::fcntl(channel->fd, F_SETFL, O_NONBLOCK), "set up an RDMA event channel");
  return channel;
}

int milliseconds_left(const Deadline& deadline) { return static_cast<int>(deadline.remaining() / 1ms) + 1; }

// On InfiniBand and RoCE the status of a rejection is the CM's reason code. Everywhere else it is a negated errno.
int code_of(const Event& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_REJECTED:
      return event.status == no_such_service || event.status == -ECONNREFUSED ? ECONNREFUSED : ECONNABORTED;
    case RDMA_CM_EVENT_ADDR_ERROR:
      return event.status == -ENODEV || event.status == -EADDRNOTAVAIL ? ENETUNREACH : EHOSTUNREACH;
    case RDMA_CM_EVENT_UNREACHABLE:
      return ETIMEDOUT;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return ENODEV;
    default:
      return event.status < 0 ? -event.status : ECONNRESET;
  }
}

}  // namespace

Endpoint::Endpoint(std::string peer_name) : peer_name_(std::move(peer_name)), channel_(open_event_channel()) {}

void Endpoint::create_id() {
  rdma_cm_id* id = nullptr;
  check(::rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP), "make an RDMA endpoint");
  id_.reset(id);
}

Endpoint Endpoint::toward(const Address& peer, const Deadline& deadline, const std::optional<Address>& source,
                          std::optional<std::uint8_t> tos) {
  Endpoint endpoint(peer.text());
  endpoint.create_id();
  if (tos) {
    check(::rdma_set_option(endpoint.id(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*tos, sizeof *tos), "set the ToS");
  }
  endpoint.resolve_address(peer, source, deadline);
  if (::rdma_resolve_route(endpoint.id(), milliseconds_left(deadline)) < 0) {
    throw endpoint.failure(errno);
  }
  endpoint.expect(RDMA_CM_EVENT_ROUTE_RESOLVED, deadline);
  return endpoint;
}

void Endpoint::resolve_address(const Address& peer, const std::optional<Address>& source, const Deadline& deadline) {
  auto* from = source ? const_cast<sockaddr*>(source->get()) : nullptr;
  int code = EHOSTUNREACH;
  while (code == EHOSTUNREACH && !deadline.passed()) {
    if (::rdma_resolve_addr(id(), from, const_cast<sockaddr*>(peer.get()), address_try_ms) < 0) {
      throw failure(errno == ENODEV ? ENETUNREACH : errno);
    }
    const auto event = next_event(deadline);
    if (event && event->type == RDMA_CM_EVENT_ADDR_RESOLVED) {
      return;
    }
    if (event) {
      code = code_of(*event);
    }
    pause_for(10ms);
  }
  throw failure(code);
}

Endpoint Endpoint::listening_on(const Address& local) {
  const std::string name = local.text();
  Endpoint endpoint(name);
  endpoint.create_id();
  if (::rdma_bind_addr(endpoint.id(), const_cast<sockaddr*>(local.get())) < 0) {
    if (errno != ENODEV) {
      throw os_error(errno, "listen over RDMA on", name);
    }
    throw cannot_test(fmt::format("no RDMA device has the address {}", local.host()),
                      "Use the address of the RDMA port. `rdma link` shows its interface.", ENETUNREACH);
  }
  check(::rdma_listen(endpoint.id(), listen_backlog), "listen over RDMA on", name);
  return endpoint;
}

std::optional<Endpoint> Endpoint::next_request(const Deadline& deadline) {
  while (auto event = next_event(deadline)) {
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      Handle<rdma_cm_id, ::rdma_destroy_id> id(event->id);
      Endpoint endpoint(Address(*::rdma_get_peer_addr(id.get())).host());
      check(::rdma_migrate_id(id.get(), endpoint.channel_.get()), "take over a connection from", endpoint.peer_name_);
      endpoint.id_ = std::move(id);
      endpoint.request_ = std::move(*event);
      return endpoint;
    }
  }
  return std::nullopt;
}

std::optional<Event> Endpoint::next_event(const Deadline& deadline) {
  rdma_cm_event* lent = nullptr;
  while (lent == nullptr) {
    if (!wait_readable(descriptor(), deadline)) {
      return std::nullopt;
    }
    if (::rdma_get_cm_event(channel_.get(), &lent) < 0 && errno != EAGAIN) {
      throw os_error(errno, "read an RDMA event about", peer_name_);
    }
  }
  const Handle<rdma_cm_event, ::rdma_ack_cm_event> event(lent);
  // A step of librdmacm's own has failed, not the kernel's, and has left its cause in errno.
  if (const int code = errno; event->status == -1) {
    throw cannot_test(os_error(code, "use the RDMA device that leads to", peer_name_).what(),
                      code == ENODEV ? install_provider : "", code);
  }
  const rdma_conn_param& offer = event->param.conn;
  const auto* data = static_cast<const std::byte*>(offer.private_data);
  return Event{.type = event->event,
               .status = event->status,
               .id = event->id,
               .private_data = {data, data + (data == nullptr ? 0 : offer.private_data_len)},
               .responder_resources = offer.responder_resources,
               .initiator_depth = offer.initiator_depth};
}

Event Endpoint::expect(rdma_cm_event_type type, const Deadline& deadline) {
  auto event = next_event(deadline);
  if (!event) {
    throw failure(ETIMEDOUT);
  }
  if (event->type != type) {
    throw failure(code_of(*event), event->status);
  }
  return std::move(*event);
}

Error Endpoint::failure(int code, int reason) const {
  const auto error = [&](std::string_view cause, const char* fix) {
    return cannot_test(fmt::format("cannot connect over RDMA to {}: {}", peer_name_, cause), fix, code);
  };
  switch (code) {
    case ENETUNREACH:
      return error("the route to it does not leave by an RDMA device",
                   "Use the address of the server's RDMA port. `rdma link` shows which interfaces here have a device.");
    case EHOSTUNREACH:
      return error("no host answers to that address", "Check the address, the cable and the switch.");
    case ECONNREFUSED:
      return error("nothing is listening there", "");
    case ECONNABORTED:
      return error(fmt::format("the other host rejected the connection, for reason {}", reason),
                   "The other host's kernel log may say why.");
    case ETIMEDOUT:
      return error("no answer came",
                   "Check that the other host has an RDMA device on that address (`rdma link`). "
                   "Soft-RoCE also needs UDP port 4791 open in both hosts' firewalls.");
    default:
      return error(errno_text(code), "");
  }
}

std::uint16_t Endpoint::local_port() const { return ntohs(::rdma_get_src_port(id())); }

PortLimits Endpoint::limits() const {
  ibv_port_attr port{};
  check_code(::ibv_query_port(id()->verbs, id()->port_num, &port), "read the limits of", device_name());
  ibv_device_attr device{};
  check_code(::ibv_query_device(id()->verbs, &device), "read the limits of", device_name());
  // IBV_MTU_256 is 1. iWARP drivers may leave the message size out.
  return {device_name(), std::uint64_t{128} << port.active_mtu, port.max_msg_sz > 0 ? port.max_msg_sz : UINT32_MAX,
          !is_iwarp() && device.vendor_id != qlogic};
}

bool Endpoint::is_roce() const {
  ibv_port_attr port{};
  check_code(::ibv_query_port(id()->verbs, id()->port_num, &port), "read the link layer of", device_name());
  return !is_iwarp() && port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

unsigned Endpoint::route_tos() const {
  if (id()->route.path_rec == nullptr) {
    throw cannot_test("rdma_cm has no path to " + peer_name_);
  }
  return id()->route.path_rec->traffic_class;
}

std::string Endpoint::device_name() const { return ::ibv_get_device_name(id()->verbs->device); }

}  // namespace nfsordma::verbs
