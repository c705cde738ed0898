#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "base/error.h"
#include "base/handle.h"

namespace nfsordma {

// One thread gives it. Others may look, which costs a load, or sleep on its descriptor.
class Cue : Pinned {
 public:
  void give() {
    given_ = true;
    ::eventfd_write(event_.get(), 1);
  }

  void take_back() {
    eventfd_t count = 0;
    given_ = false;
    ::eventfd_read(event_.get(), &count);
  }

  bool is_given() const { return given_.load(std::memory_order_relaxed); }
  int descriptor() const { return event_.get(); }

 private:
  std::atomic<bool> given_{false};
  Fd event_{check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor")};
};

}  // namespace nfsordma
