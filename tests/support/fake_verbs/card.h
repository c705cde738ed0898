#pragma once

#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/error.h"
#include "support/fake_verbs/device.h"

// What the stand-in's files share. Each object extends the library's struct that the product holds a pointer to.
// Every library function locks `card().mutex`, and the functions declared here expect it to be held.
namespace nfsordma::fake_verbs {

struct Counted : NonMovable {
  Counted() { ++alive; }
  ~Counted() { --alive; }

  static inline std::atomic<int> alive{0};
};

// Its descriptor is readable exactly while it holds an event.
template <class Event>
class EventQueue {
 public:
  int descriptor() const { return count_.get(); }

  void push(Event event) {
    events_.push_back(std::move(event));
    ::eventfd_write(count_.get(), 1);
  }

  // Removes the oldest event that is wanted.
  std::optional<Event> take(const auto& is_wanted) {
    const auto found = std::find_if(events_.begin(), events_.end(), is_wanted);
    if (found == events_.end()) {
      return std::nullopt;
    }
    std::optional<Event> event(std::move(*found));
    events_.erase(found);
    eventfd_t one = 0;
    ::eventfd_read(count_.get(), &one);
    return event;
  }

  std::optional<Event> take() {
    return take([](const Event& /*event*/) { return true; });
  }

 private:
  std::deque<Event> events_;
  Fd count_{check(::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE), "make an event descriptor")};
};

struct Region : ibv_mr, Counted {
  unsigned access = 0;
};

struct Send {
  ibv_send_wr request{};  // Its `next` and `sg_list` are stale.
  ibv_sge sge{};
  std::vector<std::byte> inline_data;
};

struct Receive {
  std::uint64_t id = 0;
  ibv_sge sge{};
};

struct QueuePair : ibv_qp, Counted {
  ibv_qp_cap depths{};
  std::uint32_t peer = 0;  // Of a reliable one: the other end's number.
  bool issues_reads = false;
  bool serves_reads = false;
  std::uint32_t datagram_key = 0;

  std::deque<Send> sends;
  std::deque<Receive> receives;

  // A request holds its entry until its completion is polled, and an unsignalled one until a later one's is.
  unsigned send_entries = 0;
  unsigned receive_entries = 0;
  unsigned unsignalled = 0;
};

struct Completion {
  ibv_wc entry{};
  unsigned frees_sends = 0;
  unsigned frees_receives = 0;
};

struct Identifier;

struct Card {
  std::mutex mutex;
  std::condition_variable doorbell;
  std::atomic<bool> is_present{false};
  Limits limits;
  Counters counters;
  bool damages = false;

  ibv_device device{};
  ibv_context context{};
  std::uint32_t last_number = 0;  // Keys and queue pair numbers are never used twice.
  std::set<Region*> regions;
  std::map<std::uint32_t, QueuePair*> queue_pairs;
  std::map<std::uint16_t, Identifier*> ports;
};

Card& card();

// The failure of a function that returns -1 or null, and leaves the cause in errno.
template <class Result = int>
Result refuse(int code) {
  errno = code;
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return -1;
  }
}

// memory.cpp. Nothing unless the key is of that domain, grants the access, and covers the whole range.
std::optional<std::span<std::byte>> reach(const ibv_pd* domain, const ibv_sge& range, unsigned access);

// completions.cpp
void complete(ibv_cq* queue, const Completion& completion);
int poll_completions(ibv_cq* queue, int most, ibv_wc* entries);
int request_event(ibv_cq* queue, int solicited_only);

// queue_pairs.cpp
QueuePair* find_queue_pair(std::uint32_t number);
int post_sends(ibv_qp* queue_pair, ibv_send_wr* request, ibv_send_wr** refused);
int post_receives(ibv_qp* queue_pair, ibv_recv_wr* request, ibv_recv_wr** refused);
void finish_send(QueuePair& pair, ibv_wc_status status);  // The oldest one.
void finish_receive(QueuePair& pair, ibv_wc entry);
void enter_error_state(QueuePair& pair);

// transfers.cpp. Carries out every request that has been posted.
void transfer_all();

}  // namespace nfsordma::fake_verbs
