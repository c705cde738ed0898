#pragma once

#include "mount/spec.h"

namespace nfsordma::doctor {

// Throws the cause and the fix if nothing answers on the target's transport and port. It mounts and changes nothing.
// A mount would report the same faults in misleading words, or wait minutes for them.
void require_listener(const mount::Target& target);

}  // namespace nfsordma::doctor
