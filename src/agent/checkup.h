#pragma once

#include "agent/protocol.h"

// `doctor` or `verify` on the agent's host.
namespace nfsordma::agent {

Checkup check_up(const DoctorOrder& order);
Checkup check_up(const VerifyOrder& order);

}  // namespace nfsordma::agent
