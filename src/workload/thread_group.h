#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/handle.h"

namespace nfsordma::workload {

// Threads that do one task after another, all of them the same task. Unlike a pool it keeps each member on its own
// thread, as an io_uring ring requires.
class ThreadGroup : NonMovable {
 public:
  using Task = std::function<void(unsigned member, const std::stop_token& stop)>;

  // Each member runs `farewell` on its own thread before that ends.
  ThreadGroup(unsigned size, std::function<void(unsigned member)> farewell);
  ~ThreadGroup();

  // Returns when every member has finished, calling `meanwhile` a few times a second. If either throws, the others are
  // asked to stop, and the first exception is thrown here once they have.
  void perform(const Task& task, const std::function<void()>& meanwhile);

 private:
  void serve(unsigned member);
  void attempt(const std::function<void()>& action);
  void dismiss();

  std::function<void(unsigned)> farewell_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const Task* task_ = nullptr;
  unsigned tasks_given_ = 0;
  std::size_t busy_ = 0;
  bool dismissed_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace nfsordma::workload
