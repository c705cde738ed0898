#include "doctor/preflight.h"

#include "base/isolate.h"
#include "base/socket.h"
#include "nfs/refusals.h"
#include "verbs/connection.h"

namespace nfsordma::doctor {
namespace {

constexpr Duration probe_timeout = 8s;

void probe_tcp(const Address& server) {
  try {
    tcp_connect(server, Deadline(probe_timeout));
  } catch (const Error& error) {
    if (error.code() == ECONNREFUSED) {
      throw nfs::no_listener(server, Transport::tcp);
    }
    throw cannot_test(error.what(), "Check the address, the route, and the firewalls of both hosts.");
  }
}

void probe_rdma(const Address& server) {
  try {
    // In a child, because librdmacm keeps its devices open for good, and they would be useless to later children.
    run_isolated([&](Pulse& /*pulse*/) {
      const Deadline deadline(probe_timeout);
      verbs::Connection(verbs::Endpoint::toward(server, deadline), {}, verbs::Waiting::events)
          .connect({}, verbs::Reads::incoming, deadline);
    });
  } catch (const Error& error) {
    if (error.code() == ECONNREFUSED) {
      throw nfs::no_listener(server, Transport::rdma);
    }
    // The rest need not stop the kernel's client: a missing provider library, or a server that rejects a bare probe.
    if (error.code() == ENETUNREACH || error.code() == EHOSTUNREACH || error.code() == ETIMEDOUT) {
      throw;
    }
  }
}

}  // namespace

void require_listener(const mount::Target& target) {
  const Address server = target.address.with_port(target.spec.port);
  if (target.spec.transport == Transport::tcp) {
    probe_tcp(server);
  } else {
    verbs::require_device();
    probe_rdma(server);
  }
}

}  // namespace nfsordma::doctor
