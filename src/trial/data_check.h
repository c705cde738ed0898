#pragma once

#include <vector>

#include "base/progress.h"
#include "doctor/finding.h"
#include "host/nfs_mounts.h"
#include "trial/place.h"

namespace nfsordma::trial {

// Writes blocks of awkward sizes at awkward offsets into a scratch folder, and reads them back: through the mount, and
// where it can through a private mount of the same export on the other transport, in both directions.
// `place` gives the user, the subfolder and the timeout.
std::vector<doctor::Finding> check_data(const host::NfsMount& mount, Place place, const Observer& observer);

}  // namespace nfsordma::trial
