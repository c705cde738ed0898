#include "base/memory.h"

#include <sys/mman.h>

#include <cstring>

#include "base/error.h"
#include "base/units.h"

namespace nfsordma {
namespace {

constexpr std::size_t huge_page = 2_MiB;

}  // namespace

// Transparent huge pages spare the card and the CPU address translations. The reserved pool is not ours to use.
PageBuffer::PageBuffer(std::size_t size) {
  const bool is_huge = size >= huge_page;
  std::size_t room = size + (is_huge ? huge_page : 0);  // Enough to start on a huge page's boundary.
  void* address = ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    const int code = errno;
    throw os_error(code, "allocate a buffer of", format_bytes(size));
  }
  mapping_ = {static_cast<std::byte*>(address), room};
  if (is_huge) {
    std::align(huge_page, size, address, room);
    ::madvise(address, size, MADV_HUGEPAGE);  // If it fails, small pages serve.
  }
  bytes_ = {static_cast<std::byte*>(address), size};
  std::memset(address, 0, size);  // So that the pages come now, and from this thread's NUMA node.
}

PageBuffer::~PageBuffer() { ::munmap(mapping_.data(), mapping_.size()); }

}  // namespace nfsordma
