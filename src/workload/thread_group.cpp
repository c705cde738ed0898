#include "workload/thread_group.h"

#include "base/units.h"

namespace nfsordma::workload {

ThreadGroup::ThreadGroup(unsigned size, std::function<void(unsigned)> farewell) : farewell_(std::move(farewell)) {
  try {
    for (unsigned member = 0; member < size; ++member) {
      threads_.emplace_back([this, member] { serve(member); });
    }
  } catch (...) {
    dismiss();
    throw;
  }
}

ThreadGroup::~ThreadGroup() { dismiss(); }

void ThreadGroup::dismiss() {
  const std::scoped_lock lock(mutex_);
  dismissed_ = true;
  changed_.notify_all();
}

void ThreadGroup::perform(const Task& task, const std::function<void()>& meanwhile) {
  std::unique_lock lock(mutex_);
  task_ = &task;
  ++tasks_given_;
  busy_ = threads_.size();
  changed_.notify_all();
  while (!changed_.wait_for(lock, 250ms, [this] { return busy_ == 0; })) {
    lock.unlock();
    attempt(meanwhile);
    lock.lock();
  }
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void ThreadGroup::serve(unsigned member) {
  std::unique_lock lock(mutex_);
  for (unsigned tasks_done = 0; true; ++tasks_done) {
    changed_.wait(lock, [&] { return dismissed_ || tasks_given_ > tasks_done; });
    lock.unlock();
    if (dismissed_) {
      farewell_(member);
      return;
    }
    attempt([&] { (*task_)(member, stop_.get_token()); });
    lock.lock();
    if (--busy_ == 0) {
      changed_.notify_all();
    }
  }
}

void ThreadGroup::attempt(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) {
      failure_ = std::current_exception();
    }
    stop_.request_stop();
  }
}

}  // namespace nfsordma::workload
