#include <algorithm>

#include <fmt/core.h>

#include "base/json.h"
#include "base/memory.h"
#include "host/rdma_devices.h"
#include "link/wire.h"
#include "verbs/connection.h"

namespace nfsordma::link {
namespace {

constexpr unsigned largest_inline_message = 256;
constexpr unsigned longest_list = 32;
constexpr unsigned poll_batch = 32;

// A ping-pong asks for a completion only on every so many sends, just to free their queue entries.
constexpr unsigned pings_per_signal = 16;

// Sends must never find the receiver without a buffer: iWARP would drop the connection, and RoCE would stall. The
// receiver posts this many times the depth, and returns credit for each `depth` that it has reposted.
constexpr unsigned credit_batches = 4;

struct RemoteBuffer {
  std::uint64_t address = 0;
  std::uint32_t key = 0;

  static void fields(auto& self, auto& field) {
    field("address", self.address);
    field("key", self.key);
  }
};

// The longest list that divides the depth and leaves four in flight, so that the queue never runs dry.
unsigned list_length(unsigned depth) {
  unsigned length = std::clamp(depth / 4, 1U, longest_list);
  while (depth % length != 0) {
    --length;
  }
  return length;
}

verbs::QueueSizes queue_sizes(const Test& test) {
  const unsigned window = test.mode == Mode::latency ? pings_per_signal : test.depth;
  const bool receives = test.mode == Mode::latency || test.op == Op::send;
  const bool small = test.size <= largest_inline_message && test.op != Op::read;
  return {.sends = std::max(window, credit_batches * pings_per_signal),
          .receives = receives ? credit_batches * window : 1,
          .inline_bytes = small ? static_cast<unsigned>(test.size) : 0};
}

bool is_receive(const ibv_wc& completion) { return (completion.opcode & IBV_WC_RECV) != 0; }

// Every request uses the same buffers, registered once: one to send from and one to receive into.
class RdmaWire final : public Wire {
 public:
  RdmaWire(const Test& test, verbs::Endpoint endpoint)
      : test_(test),
        outgoing_(test.size),
        incoming_(test.size),
        connection_(std::move(endpoint), queue_sizes(test), test.waiting),
        source_(connection_.register_memory(outgoing_.bytes(), test.op == Op::read ? IBV_ACCESS_REMOTE_READ : 0)),
        // iWARP delivers the answer to a Read as a remote write.
        sink_(connection_.register_memory(
            incoming_.bytes(), IBV_ACCESS_LOCAL_WRITE | (test.op == Op::send ? 0 : IBV_ACCESS_REMOTE_WRITE))),
        source_piece_(piece_of(source_)),
        sink_piece_(piece_of(sink_)),
        credits_(credit_batches * test.depth) {
    for (std::size_t index = 0; index < receives_.size(); ++index) {
      receives_[index] = {.next = index + 1 < receives_.size() ? &receives_[index + 1] : nullptr,
                          .sg_list = &sink_piece_,
                          .num_sge = 1};
    }
    post_receives(queue_sizes(test).receives);
  }

  verbs::Connection& connection() { return connection_; }

  void exchange_buffers(Channel& control) {
    const ibv_mr& exposed = test_.op == Op::read ? source_ : sink_;
    control.send(encode(RemoteBuffer{piece_of(exposed).addr, exposed.rkey}));
    const auto remote = decode<RemoteBuffer>(control.receive(Deadline(stall_timeout)));

    list_.resize(test_.mode == Mode::latency ? 1 : list_length(test_.depth), request_to(remote));
    // iWARP has no immediate data, so there an empty Send follows the Write.
    if (list_.front().opcode == IBV_WR_RDMA_WRITE_WITH_IMM && connection_.endpoint().is_iwarp()) {
      list_.front().opcode = IBV_WR_RDMA_WRITE;
      list_.push_back({.opcode = IBV_WR_SEND});
    }
    for (std::size_t index = 0; index + 1 < list_.size(); ++index) {
      list_[index].next = &list_[index + 1];
    }
    list_.back().send_flags |= IBV_SEND_SIGNALED;
  }

  stats::Measurement drive(Stopwatch stopwatch) override {
    stats::Histogram latencies;
    const bool ping_pong = test_.mode == Mode::latency && test_.op != Op::read;
    const std::uint64_t messages = ping_pong ? play_ping_pong(stopwatch, latencies) : stream(stopwatch, latencies);
    return {messages * test_.size, messages, Clock::now() - stopwatch.start(), latencies.save()};
  }

  void respond(const Channel& control, const Deadline& deadline) override {
    // While messages keep coming, the wait never gets as far as the control channel.
    for (const Deadline slice(std::min<Duration>(deadline.remaining(), 1s)); !slice.passed();) {
      const auto ready = connection_.wait(completions_, 1s, control.descriptor());
      if (ready.empty()) {
        return;
      }
      answer(static_cast<unsigned>(std::count_if(ready.begin(), ready.end(), is_receive)));
    }
  }

  std::optional<DeviceUsed> device() const override {
    const std::string name = connection_.endpoint().device_name();
    const std::string driver = host::read_rdma_driver(name);
    return DeviceUsed{name, driver, host::is_software_driver(driver), connection_.waiting()};
  }

 private:
  static ibv_sge piece_of(const ibv_mr& region) {
    return {reinterpret_cast<std::uintptr_t>(region.addr), static_cast<std::uint32_t>(region.length), region.lkey};
  }

  ibv_send_wr request_to(const RemoteBuffer& remote) {
    // A plain Write tells its target nothing. With immediate data it completes a receive, which can be slept on.
    const ibv_wr_opcode write = test_.mode == Mode::latency ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    ibv_send_wr request{.sg_list = test_.op == Op::read ? &sink_piece_ : &source_piece_,
                        .num_sge = 1,
                        .opcode = test_.op == Op::read   ? IBV_WR_RDMA_READ
                                  : test_.op == Op::send ? IBV_WR_SEND
                                                         : write,
                        .send_flags = test_.size <= connection_.inline_limit() ? unsigned{IBV_SEND_INLINE} : 0};
    request.wr.rdma = {remote.address, remote.key};
    return request;
  }

  void post_receives(unsigned count) {
    while (count > 0) {
      const unsigned batch = std::min(count, poll_batch);
      connection_.post(receives_[poll_batch - batch]);
      count -= batch;
    }
  }

  std::span<ibv_wc> await() {
    const auto ready = connection_.wait(completions_, stall_timeout);
    if (ready.empty()) {
      throw cannot_test(fmt::format("no {} to {} completed in {}", test_.title(), connection_.endpoint().peer_name(),
                                    format_duration(stall_timeout)),
                        "If small messages pass, look for a hop with a smaller MTU.");
    }
    return ready;
  }

  // Keeps `depth` messages in flight, in lists of which only the last request is signalled.
  std::uint64_t stream(Stopwatch& stopwatch, stats::Histogram& latencies) {
    const auto length = static_cast<unsigned>(list_.size());
    std::vector<Clock::time_point> posted_at(test_.depth / length);
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    for (Clock::time_point now = stopwatch.start(); stopwatch.runs_at(now) || completed < posted;) {
      for (; posted - completed < posted_at.size() && credits_ >= length && stopwatch.runs_at(now); ++posted) {
        posted_at[posted % posted_at.size()] = now;
        connection_.post(list_.front());
        credits_ -= test_.op == Op::send ? length : 0;
      }
      const auto ready = await();
      now = Clock::now();
      for (const ibv_wc& completion : ready) {
        if (is_receive(completion)) {
          credits_ += test_.depth;
          post_receives(1);
        } else {
          latencies.record(now - posted_at[completed++ % posted_at.size()]);
        }
      }
    }
    return completed * length;
  }

  std::uint64_t play_ping_pong(Stopwatch& stopwatch, stats::Histogram& latencies) {
    std::uint64_t round_trips = 0;
    for (Clock::time_point sent = stopwatch.start(); stopwatch.runs_at(sent); ++round_trips) {
      ping();
      for (bool answered = false; !answered;) {
        const auto ready = await();
        answered = std::any_of(ready.begin(), ready.end(), is_receive);
      }
      const Clock::time_point now = Clock::now();
      latencies.record((now - std::exchange(sent, now)) / 2);
    }
    return round_trips;
  }

  // Replaces the receive that the last message used after sending, while the message is on its way.
  void ping() {
    ibv_send_wr& request = list_.back();
    request.send_flags &= ~unsigned{IBV_SEND_SIGNALED};
    request.send_flags |= ++pings_ % pings_per_signal == 0 ? unsigned{IBV_SEND_SIGNALED} : 0;
    connection_.post(list_.front());
    post_receives(pings_ > 1 ? 1 : 0);
  }

  void answer(unsigned received) {
    if (test_.mode == Mode::latency) {
      for (unsigned count = 0; count < received; ++count) {
        ping();
      }
      return;
    }
    post_receives(received);
    for (reposted_ += received; reposted_ >= test_.depth; reposted_ -= test_.depth) {
      ibv_send_wr credit{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
      connection_.post(credit);
    }
  }

  Test test_;
  PageBuffer outgoing_;
  PageBuffer incoming_;
  verbs::Connection connection_;
  const ibv_mr& source_;
  const ibv_mr& sink_;
  ibv_sge source_piece_;
  ibv_sge sink_piece_;
  std::vector<ibv_send_wr> list_;
  std::array<ibv_recv_wr, poll_batch> receives_{};
  std::array<ibv_wc, poll_batch> completions_{};
  unsigned credits_;
  unsigned reposted_ = 0;
  std::uint64_t pings_ = 0;
};

bool holds_token(const verbs::Endpoint& endpoint, std::uint64_t token) {
  const auto expected = token_bytes(token);
  const auto& offered = endpoint.request().private_data;
  return offered.size() >= expected.size() && std::equal(expected.begin(), expected.end(), offered.begin());
}

}  // namespace

std::unique_ptr<Wire> connect_rdma(const Test& test, const Address& server, std::uint64_t token, Channel& control) {
  const Deadline deadline(stall_timeout);
  auto wire = std::make_unique<RdmaWire>(test, verbs::Endpoint::toward(server, deadline));
  try {
    wire->connection().connect(token_bytes(token), verbs::Reads::both_ways, deadline);
  } catch (const Error& error) {
    if (error.code() == ECONNABORTED && control.wait_for_input(Deadline(2s))) {
      control.receive(Deadline(2s));  // The server gave up, and says why.
    }
    throw;
  }
  wire->exchange_buffers(control);
  return wire;
}

std::unique_ptr<Wire> accept_rdma(const Test& test, const Address& address, std::uint64_t token, Channel& control,
                                  const Announce& announce) {
  auto listener = verbs::Endpoint::listening_on(address);
  announce(listener.local_port());
  const Deadline deadline(stall_timeout + 5s);  // The client gives up first, and knows more about why.
  while (!deadline.passed() && !control.wait_for_input(Deadline(0s))) {
    if (auto endpoint = listener.next_request(Deadline(250ms)); endpoint && holds_token(*endpoint, token)) {
      auto wire = std::make_unique<RdmaWire>(test, std::move(*endpoint));
      wire->connection().accept(deadline);
      wire->exchange_buffers(control);
      return wire;
    }
  }
  control.receive(Deadline(0s));  // Throws the client's own error, if it sent one.
  throw cannot_test("the client did not connect over RDMA");
}

}  // namespace nfsordma::link
