#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/address.h"
#include "base/channel.h"
#include "link/test.h"

namespace nfsordma::link {

// How long either end waits for the other to do anything at all.
inline constexpr Duration stall_timeout = 15s;

// Ends a timed loop, and now and then lets it show that it is alive.
class Stopwatch {
 public:
  Stopwatch(Duration time, std::function<void()> tick)
      : tick_(std::move(tick)), start_(Clock::now()), end_(start_ + time), next_tick_(start_ + 1s) {}

  Clock::time_point start() const { return start_; }

  bool runs_at(Clock::time_point now) {
    if (now >= next_tick_) [[unlikely]] {
      next_tick_ = now + 1s;
      tick_();
    }
    return now < end_;
  }

 private:
  std::function<void()> tick_;
  Clock::time_point start_;
  Clock::time_point end_;
  Clock::time_point next_tick_;
};

// One end of a test's data connection.
class Wire : Pinned {
 public:
  virtual ~Wire() = default;

  // As the initiator: runs until the stopwatch ends, then until the peer has acknowledged everything.
  virtual stats::Measurement drive(Stopwatch stopwatch) = 0;

  // As the other end: does its part until the control channel has input, or the deadline passes.
  virtual void respond(const Channel& control, const Deadline& deadline) = 0;

  virtual std::optional<DeviceUsed> device() const = 0;
};

// The server listens on `address` and calls `announce` with the port that it got. It accepts only a peer that knows
// the token. The RDMA pair also tell each other about their buffers, over the control channel.
using Announce = std::function<void(std::uint16_t port)>;

std::unique_ptr<Wire> connect_rdma(const Test& test, const Address& server, std::uint64_t token, Channel& control);
std::unique_ptr<Wire> accept_rdma(const Test& test, const Address& address, std::uint64_t token, Channel& control,
                                  const Announce& announce);

std::unique_ptr<Wire> connect_tcp(const Test& test, const Address& server, std::uint64_t token);
std::unique_ptr<Wire> accept_tcp(const Test& test, const Address& address, std::uint64_t token,
                                 const Announce& announce);

// The same on every architecture.
std::array<std::byte, 8> token_bytes(std::uint64_t token);

}  // namespace nfsordma::link
