#pragma once

#include "agent/protocol.h"
#include "base/channel.h"

namespace nfsordma::agent {

Introduction introduce(const std::string& server);

void serve_load(Channel& driver, const LoadOrder& order);

}  // namespace nfsordma::agent
