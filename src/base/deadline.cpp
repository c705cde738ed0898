#include "base/deadline.h"

#include "base/error.h"
#include "base/interrupt.h"

namespace nfsordma {

bool wait_for_any(std::span<pollfd> descriptors, const Deadline& deadline) {
  do {
    throw_if_interrupted();
    // In slices, because a signal may land just before the call, or on another thread.
    const timespec slice{.tv_sec = 0, .tv_nsec = std::min<Duration>(deadline.remaining(), 250ms).count()};
    const int ready = ::ppoll(descriptors.data(), descriptors.size(), &slice, nullptr);
    if (ready > 0) {
      return true;
    }
    if (ready < 0 && errno != EINTR) {
      throw os_error(errno, "wait for input");
    }
  } while (!deadline.passed());
  return false;
}

bool wait_readable(int descriptor, const Deadline& deadline) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return wait_for_any({&wanted, 1}, deadline);
}

bool wait_writable(int descriptor, const Deadline& deadline) {
  pollfd wanted{.fd = descriptor, .events = POLLOUT};
  return wait_for_any({&wanted, 1}, deadline);
}

void pause_for(Duration duration) { wait_for_any({}, Deadline(duration)); }

}  // namespace nfsordma
