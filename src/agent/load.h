#pragma once

#include "base/channel.h"
#include "remote/protocol.h"

namespace nfsordma::agent {

remote::Introduction introduce(const std::string& server);

void serve_load(Channel& driver, const remote::LoadRequest& request);

}  // namespace nfsordma::agent
