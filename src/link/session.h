#pragma once

#include "base/address.h"
#include "base/channel.h"
#include "base/progress.h"
#include "link/test.h"

// One test between two processes, agreed over a control channel that is ssh or a TCP connection.
namespace nfsordma::link {

inline constexpr std::uint16_t default_control_port = 18520;

// Tried first, so that a firewall can allow it. If it is taken, any free port serves.
inline constexpr std::uint16_t preferred_data_port = 18521;

// After an error the control channel is of no further use.
Result run_test(Channel& control, const Address& server, const Test& test, const OnProgress& on_progress = {});

// The server's half. `request` is the message that run_test begins with.
void serve_test(Channel& control, const Json& request);

}  // namespace nfsordma::link
