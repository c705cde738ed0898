#pragma once

#include <csignal>
#include <exception>
#include <optional>

#include "base/handle.h"
#include "base/units.h"

namespace nfsordma {

// Unwinds the stack after Ctrl-C, so that destructors clean up. Not an Error: nothing should handle it and go on.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

// From here on SIGINT, SIGTERM and SIGHUP only set a flag, which every wait checks.
void catch_interrupts();

// The signal that asked us to stop, or 0.
int interrupting_signal();

// Nothing unless a signal is pending.
std::optional<Duration> time_since_interrupt();

void throw_if_interrupted();

// While one of these exists, waits ignore the interrupt that led to the cleanup. A further one still ends them.
class CleanupScope : NonMovable {
 public:
  CleanupScope();
  ~CleanupScope();

 private:
  int signal_;
};

// While one of these exists, interrupts wait, here and in new children.
class DeferredInterrupts : NonMovable {
 public:
  DeferredInterrupts();
  ~DeferredInterrupts();

 private:
  sigset_t before_{};
};

}  // namespace nfsordma
