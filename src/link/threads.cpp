#include "link/threads.h"

namespace nfsordma::link {

Threads::Threads(const Test& test, End end, const WorkerMaker& make_worker, host::Placement placement, EventFd& stop)
    : test_(test),
      placement_(std::move(placement)),
      stop_(stop),
      initiators_(test.both || test.initiator == end ? test.jobs : 0),
      cold_(initiators_),
      driving_(initiators_) {
  for (unsigned index = 0; index < test.threads(); ++index) {
    const RunningOn its_cpus(placement_.for_thread(index));  // For its buffers and queues.
    Member& member = members_.emplace_back();
    member.worker = make_worker();
    // The first `jobs` threads run from the test's initiator, and with `both` the rest run the other way.
    member.initiates = (test.initiator == end) == (index < test.jobs);
  }
}

Threads::~Threads() {
  stop_.set();
  // If a thread could not be started, the others must not wait for it.
  for (std::size_t index = threads_.size(); index < members_.size(); ++index) {
    cold_.count_down(members_[index].initiates ? 1 : 0);
  }
}

void Threads::start() {
  for (Member& member : members_) {
    threads_.emplace_back([this, &member, cpus = placement_.for_thread(threads_.size())] {
      try {
        run_on(cpus);
        if (member.initiates) {
          initiate(member);
        } else {
          member.worker->respond();
        }
      } catch (...) {
        member.failure = std::current_exception();
        member.has_failed = true;
      }
      changed_.set();
    });
  }
}

void Threads::initiate(Member& member) {
  try {
    member.worker->drive(Stopwatch(test_.warmup, stop_));
  } catch (...) {
    cold_.count_down();
    throw;
  }
  cold_.arrive_and_wait();
  changed_.set();
  member.moved = member.worker->drive(Stopwatch(test_.time, stop_));
  --driving_;
}

void Threads::look() {
  changed_.clear();
  for (const Member& member : members_) {
    if (member.has_failed) {
      std::rethrow_exception(member.failure);
    }
  }
}

Moved Threads::moved() const {
  Moved sum;
  for (const Member& member : members_) {
    sum.overlay(member.moved);
  }
  return sum;
}

void Threads::finish() {
  stop_.set();
  for (std::jthread& thread : threads_) {
    thread.join();
  }
  look();
}

}  // namespace nfsordma::link
