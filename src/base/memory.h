#pragma once

#include <cstddef>
#include <span>

#include "base/handle.h"

namespace nfsordma {

// Zeroed, page-aligned memory that shares no page with anything else, so it is safe to expose to a peer.
// A large buffer has huge pages, where the kernel offers them.
class PageBuffer : NonMovable {
 public:
  explicit PageBuffer(std::size_t size);
  ~PageBuffer();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace nfsordma
