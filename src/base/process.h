#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/deadline.h"
#include "base/handle.h"

namespace nfsordma {

// Descriptors for a child's standard streams. -1 stands for /dev/null.
struct Streams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

// A child process that does not outlive its owner. It never gets our own standard streams: if it has to be abandoned
// in the kernel, it must not hold open the pipe that our caller is reading.
class Child : NonMovable {
 public:
  // Runs `body` in a copy of this process, which must have only one thread. Its result is the exit status.
  Child(const std::function<int()>& body, Streams streams);

  // Runs a program. No shell is involved. `prepare` runs in the child, just before it.
  Child(const std::vector<std::string>& arguments, Streams streams, const std::function<void()>& prepare = {});

  // Asks the child to stop, then kills it. One that even SIGKILL cannot reach is left to the kernel.
  ~Child();

  // The exit status, or 128 plus the signal. Nothing if it still runs at the deadline.
  std::optional<int> wait(const Deadline& deadline);

  // The same, with no deadline, and at the very moment that it ends.
  int wait();

  // For a child that has nothing to clean up. Does not wait.
  void kill();
  void send(int signal);

 private:
  bool reap();

  pid_t id_;
  std::optional<int> status_;
  bool is_killed_ = false;
};

// In a child: be killed when the parent dies. The kernel forgets this whenever the process changes its identity.
void die_with_parent();

// Searches PATH, and the sbin directories that an ordinary user's PATH lacks.
std::optional<std::string> find_program(const std::string& name);

// Collects a child's output in memory, so that the child never blocks on it.
class Capture {
 public:
  Capture();

  int descriptor() const { return file_.get(); }
  std::string whole() const;
  std::string text() const;  // Trimmed, on one line.

 private:
  Fd file_;
};

// Returns what the program printed. Throws, with that text, if the program fails or misses the deadline.
std::string run_program(const std::vector<std::string>& arguments, Duration timeout);

// The same, but returns all of its standard output, unchanged.
std::string output_of(const std::vector<std::string>& arguments, Duration timeout);

}  // namespace nfsordma
