#pragma once

#include <cstddef>

namespace nfsordma {

// Calls of operator new so far.
std::size_t allocations_on_this_thread();

}  // namespace nfsordma
