#include "base/memory.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/units.h"

namespace nfsordma {

PageBuffer::PageBuffer(std::size_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (address == MAP_FAILED) {
    const int code = errno;
    throw os_error(code, "allocate a buffer of", format_bytes(size));
  }
  bytes_ = {static_cast<std::byte*>(address), size};
}

PageBuffer::~PageBuffer() { ::munmap(bytes_.data(), bytes_.size()); }

}  // namespace nfsordma
