#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "counters/mountstats.h"
#include "rpc/message.h"
#include "rpc/transport.h"

namespace nfsordma::rpc {

inline constexpr unsigned max_slots = 1024;

struct Settings {
  Address server;
  Transport transport = Transport::tcp;
  Program program;
  Identity identity;
  unsigned connections = 1;
  unsigned slots = 1;      // Calls in flight, over all connections: from 1 to max_slots.
  Duration timeout = 60s;  // For each call.
  Duration connect_timeout = 10s;
  std::function<std::unique_ptr<RpcTransport>()> open_transport;  // Instead of a connection, as for a fuzzer.
};

class ReplyHandler {
 public:
  // `results` is valid only during this call, which must send nothing.
  virtual void on_reply(std::uint32_t slot, XdrReader& results, std::uint32_t placed) = 0;

 protected:
  ~ReplyHandler() = default;
};

// The results of a call that was waited for.
struct Answer {
  std::uint32_t slot = 0;
  std::vector<std::byte> results;
};

// Calls in flight on one or more connections, for one thread. Each call has a slot, which NFSv4.1 maps to
// one of its session's. Sending and receiving allocate nothing.
//
// A call is never sent twice. A lost connection, a missed deadline or a malformed reply ends the client: it closes
// every connection, so that the server cannot touch a buffer again, and throws that error from then on.
class Client final : Receiver, NonMovable {
 public:
  explicit Client(const Settings& settings);

  void expose(std::span<std::byte> buffers);

  // The lowest free slot, if a connection has room for its call. Then `begin` and `send`, with nothing between.
  std::optional<std::uint32_t> free_slot();
  XdrWriter begin(std::uint32_t slot, std::uint32_t procedure);
  void send(std::uint32_t slot, const XdrWriter& call, const Bulk& bulk, ReplyHandler* handler);

  void flush();

  // Flushes, and hands out the replies that have come. Waits at most `timeout`, and may return early with none.
  void pump(Duration timeout);

  // Sends one call and waits for it. Other calls go on meanwhile.
  Answer call(std::uint32_t procedure, const std::function<void(XdrWriter&, std::uint32_t slot)>& write_arguments,
              bool long_reply = false);

  // For new calls. Those in flight keep their slots.
  void limit_slots(unsigned count) { slot_limit_ = std::clamp(count, 1U, settings_.slots); }

  // One more than the highest slot in use.
  unsigned slots_spanned() const;

  void set_timeout(Duration timeout) { settings_.timeout = timeout; }
  const Settings& settings() const { return settings_; }
  const std::vector<counters::ConnectionCounters>& counters() const { return counters_; }

 private:
  struct Slot {
    Call call;
    ReplyHandler* handler = nullptr;  // Null for a call that is waited for.
    std::size_t transport = 0;
    std::optional<Clock::time_point> waiting_since;
    std::array<std::byte, longest_head> head{};
  };

  const Call& call_for(std::uint32_t xid) override;
  void deliver(const Call& call, std::span<const std::byte> message, std::uint32_t placed) override;

  bool is_busy(std::uint32_t slot) const { return (busy_[slot / 64] >> slot % 64 & 1U) != 0; }
  PollFds poll_fds_of(std::size_t transport) { return PollFds(&poll_fds_[transport * 2], 2); }
  void open_transport(std::size_t index);
  void reopen_dropped_transports();
  void flush_transports();
  bool receive();
  void wait(Duration timeout);
  void check_deadlines();
  void guarded(const auto& action);

  Settings settings_;
  CallHeader header_;
  std::vector<Slot> slots_;
  std::array<std::uint64_t, max_slots / 64> busy_{};
  unsigned slot_limit_;
  unsigned in_flight_ = 0;
  std::size_t next_transport_ = 0;
  std::size_t receiving_transport_ = 0;
  Clock::time_point last_pump_;
  Clock::time_point last_check_;
  std::optional<Answer> answer_;
  std::optional<Error> failure_;
  std::span<std::byte> exposed_;
  std::vector<counters::ConnectionCounters> counters_;
  std::vector<pollfd> poll_fds_;
  std::vector<std::unique_ptr<RpcTransport>> transports_;
};

}  // namespace nfsordma::rpc
