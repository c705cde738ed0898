#pragma once

#include <string>

namespace nfsordma {

std::string version();

}  // namespace nfsordma
