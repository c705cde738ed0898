#pragma once

#include "base/error.h"
#include "mount/spec.h"

namespace nfsordma::mount {

// The cause and the fix behind an errno from mount(2), whose own words ("Protocol error") mislead.
Error explain_mount_failure(int code, const Source& source);

}  // namespace nfsordma::mount
