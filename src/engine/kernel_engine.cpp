#include "engine/kernel_engine.h"

#include <fcntl.h>

#include "base/error.h"
#include "nfs/status.h"

namespace nfsordma::engine {

void KernelEngine::sync() { check(::fdatasync(file()), "bring to stable storage the writes to", file_name_); }

std::string KernelEngine::explain(int code) const { return nfs::explain_errno(code); }

void KernelEngine::drop_cache() {
  check_code(::posix_fadvise(file(), 0, 0, POSIX_FADV_DONTNEED), "drop the cached pages of", file_name_);
}

}  // namespace nfsordma::engine
