#pragma once

#include "remote/protocol.h"

// `doctor` or `verify` on the agent's host.
namespace nfsordma::agent {

remote::Checkup check_up(const remote::DoctorOrder& order);
remote::Checkup check_up(const remote::VerifyOrder& order);

}  // namespace nfsordma::agent
