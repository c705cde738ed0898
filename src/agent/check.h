#pragma once

#include "remote/protocol.h"

// `doctor` or `verify` on the agent's host.
namespace nfsordma::agent {

remote::CheckReply run_check(const remote::DoctorRequest& request);
remote::CheckReply run_check(const remote::VerifyRequest& request);

}  // namespace nfsordma::agent
