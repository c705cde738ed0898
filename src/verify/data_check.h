#pragma once

#include <vector>

#include "base/progress.h"
#include "target/target.h"
#include "verify/verification.h"

namespace nfsordma::verify {

// verify::verify. With `data`, which gives the user, the subdirectory and the timeout, it also writes blocks of awkward
// sizes at awkward offsets into a scratch directory of each named mount, and reads them back: through the mount, and
// where it can through a private mount of the same export on the other transport, in both directions.
Verification verify_mounts(const std::vector<std::string>& paths, std::optional<Transport> expected,
                           const std::optional<target::Target>& data, const Observer& observer);

}  // namespace nfsordma::verify
