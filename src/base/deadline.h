#pragma once

#include <poll.h>

#include <span>

#include "base/units.h"

namespace nfsordma {

class Deadline {
 public:
  explicit Deadline(Duration allowed) : allowed_(allowed), end_(Clock::now() + allowed) {}

  bool passed() const { return Clock::now() >= end_; }
  Duration remaining() const { return std::max<Duration>(end_ - Clock::now(), 0ns); }
  Duration allowed() const { return allowed_; }

 private:
  Duration allowed_;
  Clock::time_point end_;
};

// These return false at the deadline, and throw Interrupted after Ctrl-C.
bool wait_for_any(std::span<pollfd> descriptors, const Deadline& deadline);
bool wait_readable(int descriptor, const Deadline& deadline);
bool wait_writable(int descriptor, const Deadline& deadline);

void pause_for(Duration duration);

// Asks again and again until the answer is yes or the deadline passes.
bool wait_until(const Deadline& deadline, const auto& condition) {
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 50ms)) {
    if (deadline.passed()) {
      return false;
    }
    pause_for(pause);
  }
  return true;
}

}  // namespace nfsordma
