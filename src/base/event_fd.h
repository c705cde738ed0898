#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "base/error.h"
#include "base/handle.h"

namespace nfsordma {

// A flag that one thread sets. Others may look, which costs a load, or sleep on its descriptor.
class EventFd : NonMovable {
 public:
  void set() {
    is_set_ = true;
    ::eventfd_write(event_.get(), 1);
  }

  void clear() {
    eventfd_t count = 0;
    is_set_ = false;
    ::eventfd_read(event_.get(), &count);
  }

  bool is_set() const { return is_set_.load(std::memory_order_relaxed); }
  int descriptor() const { return event_.get(); }

 private:
  std::atomic<bool> is_set_{false};
  Fd event_{check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor")};
};

}  // namespace nfsordma
