#pragma once

#include <vector>

#include "base/progress.h"
#include "target/target.h"
#include "verify/verification.h"

namespace nfsordma::verify {

// As `verify`. With `data`, which gives the user, the subdirectory and the timeout, it also checks each named mount's
// data. It writes blocks of awkward sizes at awkward offsets into a scratch directory, and reads them back. Where it
// can, it repeats that in both directions with a private mount of the same export on the other transport.
Verification verify_mounts(const std::vector<std::string>& paths, std::optional<Transport> expected,
                           const std::optional<target::Target>& data, const Observer& observer);

}  // namespace nfsordma::verify
