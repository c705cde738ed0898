#include "engine/kernel_engine.h"

#include <fcntl.h>

#include "base/error.h"

namespace nfsordma::engine {

void KernelEngine::sync() { check(::fdatasync(file()), "bring to stable storage the writes to", file_name_); }

void KernelEngine::drop_cache() {
  check_code(::posix_fadvise(file(), 0, 0, POSIX_FADV_DONTNEED), "drop the cached pages of", file_name_);
}

}  // namespace nfsordma::engine
