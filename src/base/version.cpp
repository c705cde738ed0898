#include "base/version.h"

namespace nfsordma {

std::string version() { return NFSORDMA_VERSION; }

}  // namespace nfsordma
