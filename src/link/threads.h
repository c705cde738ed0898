#pragma once

#include <atomic>
#include <deque>
#include <latch>
#include <thread>

#include "host/placement.h"
#include "link/worker.h"

namespace nfsordma::link {

// One end's threads, each with a worker of its own. Those that initiate warm up, and then start their clocks together.
class Threads : NonMovable {
 public:
  // `stop` is the one that the workers know.
  Threads(const Test& test, End end, const WorkerMaker& make_worker, host::Placement placement, EventFd& stop);
  ~Threads();

  void start();

  // Readable when the answer to one of the next two may have changed. `look` resets it, and throws a thread's failure.
  int descriptor() const { return changed_.descriptor(); }
  void look();
  bool is_timing() const { return initiators_ > 0 && cold_.try_wait(); }
  bool has_driven() const { return driving_ == 0; }

  Moved moved() const;
  std::optional<DeviceUsed> device() const { return members_.front().worker->device(); }

  // Ends those that respond, and throws if one found a fault.
  void finish();

 private:
  struct Member {
    std::unique_ptr<LinkWorker> worker;
    bool initiates = false;
    Moved moved;
    std::exception_ptr failure;
    std::atomic<bool> has_failed{false};
  };

  void initiate(Member& member);

  const Test& test_;
  host::Placement placement_;
  EventFd& stop_;
  EventFd changed_;
  unsigned initiators_;
  std::latch cold_;
  std::atomic<unsigned> driving_;
  std::deque<Member> members_;
  std::vector<std::jthread> threads_;
};

}  // namespace nfsordma::link
