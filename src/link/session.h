#pragma once

#include "base/address.h"
#include "base/channel.h"
#include "base/cpus.h"
#include "base/progress.h"
#include "link/local_port.h"
#include "link/test.h"

// One test between two processes, agreed over a control channel that is ssh or a TCP connection.
namespace nfsordma::link {

inline constexpr std::uint16_t default_control_port = 18520;

// Tried first, so that a firewall can allow it. If it is taken, any free port serves.
inline constexpr std::uint16_t preferred_data_port = 18521;

// Where the two ends run.
struct Endpoints {
  Address server;
  LocalPort local_port;
  Cpus client_cpus;  // Without any, threads keep to their card's NUMA node.
  Cpus server_cpus;
};

// What a server grants its client.
struct Allowance {
  std::optional<std::uint64_t> memory;  // Never more than half of the host's.
  std::optional<Address> address;       // The only one that it listens on.
};

// Of the port by which an RDMA test would leave.
verbs::PortLimits limits_toward(const Endpoints& ends);

// After an error the control channel is of no further use.
Result run_test(Channel& control, const Endpoints& ends, const Test& test, const OnProgress& on_progress = {});

// The server's half. `request` is the message that run_test begins with.
void serve_test(Channel& control, const Json& request, const Allowance& allowance);

}  // namespace nfsordma::link
