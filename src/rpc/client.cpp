#include "rpc/client.h"

#include <bit>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/random.h"

namespace nfsordma::rpc {
namespace {

constexpr Duration check_interval = 250ms;

// Servers close connections that stay idle for minutes.
constexpr Duration idle_time = 1s;

// Some tens of microseconds. A card can answer sooner than a sleeper wakes; a slow disk should not cost a whole core.
constexpr unsigned spins_before_sleep = 2000;

}  // namespace

// An XID's low bits are its slot. The rest count that slot's calls from a random start, so that the server's cache of
// replies never takes a call for an earlier one, of ours or of another process.
Client::Client(const Settings& settings)
    : settings_(settings),
      header_(settings.program, settings.identity),
      slots_(settings.slots),
      slot_limit_(settings.slots),
      counters_(settings.connections, {.protocol = name_of(settings.transport)}),
      poll_fds_(std::size_t{settings.connections} * 2),
      transports_(settings.connections) {
  const std::uint64_t seed = random_number();
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
    slots_[slot].call = {.xid = static_cast<std::uint32_t>(scramble(seed + slot)) / max_slots * max_slots + slot,
                         .slot = slot};
  }
  for (std::size_t index = 0; index < transports_.size(); ++index) {
    open_transport(index);
  }
  last_pump_ = Clock::now();
}

void Client::open_transport(std::size_t index) {
  transports_[index].reset();
  if (settings_.open_transport) {
    transports_[index] = settings_.open_transport();
  } else {
    const auto open = settings_.transport == Transport::rdma ? open_rdma_transport : open_tcp_transport;
    transports_[index] = open(settings_.server, settings_.slots, Deadline(settings_.connect_timeout));
  }
  ++counters_[index].connects;
  if (!exposed_.empty()) {
    transports_[index]->expose(exposed_);
  }
}

void Client::guarded(const auto& action) {
  if (failure_) [[unlikely]] {
    throw Error(*failure_);
  }
  try {
    action();
  } catch (const Error& error) {
    failure_ = error;
    transports_.clear();
    throw;
  } catch (...) {
    failure_ = os_error(EINTR, "finish a call to", settings_.server.text());
    transports_.clear();
    throw;
  }
}

void Client::expose(std::span<std::byte> buffers) {
  guarded([&] {
    exposed_ = buffers;
    for (const auto& transport : transports_) {
      transport->expose(buffers);
    }
  });
}

// With no call in flight nothing can be lost or done twice, so this is the one time that a reconnect is safe.
void Client::reopen_dropped_transports() {
  for (receiving_transport_ = 0; receiving_transport_ < transports_.size(); ++receiving_transport_) {
    RpcTransport& transport = *transports_[receiving_transport_];
    try {
      std::array<pollfd, 2> fds{};
      transport.prepare_to_sleep(fds);
      ::poll(fds.data(), fds.size(), 0);
      transport.wake(fds);
      transport.receive(*this);
    } catch (const Error&) {
      open_transport(receiving_transport_);
    }
  }
  last_pump_ = Clock::now();
}

std::optional<std::uint32_t> Client::free_slot() {
  if (failure_ || (in_flight_ == 0 && Clock::now() - last_pump_ > idle_time)) [[unlikely]] {
    guarded([this] { reopen_dropped_transports(); });
  }
  std::uint32_t slot = 0;
  for (const std::uint64_t word : busy_) {
    slot += static_cast<std::uint32_t>(std::countr_one(word));
    if (word != UINT64_MAX) {
      break;
    }
  }
  for (std::size_t tried = 0; slot < slot_limit_ && tried < transports_.size(); ++tried) {
    next_transport_ = next_transport_ + 1 == transports_.size() ? 0 : next_transport_ + 1;
    if (transports_[next_transport_]->has_room()) {
      return slot;
    }
  }
  return std::nullopt;
}

unsigned Client::slots_spanned() const {
  unsigned word = (settings_.slots - 1) / 64;
  while (word > 0 && busy_[word] == 0) {
    --word;
  }
  return word * 64 + static_cast<unsigned>(std::bit_width(busy_[word]));
}

XdrWriter Client::begin(std::uint32_t slot, std::uint32_t procedure) {
  slots_[slot].call.xid += max_slots;
  XdrWriter out(slots_[slot].head);
  header_.write(out, slots_[slot].call.xid, procedure);
  return out;
}

void Client::send(std::uint32_t slot, const XdrWriter& call, const Bulk& bulk, ReplyHandler* handler) {
  Slot& taken = slots_[slot];
  taken.call.head = call.written();
  taken.call.bulk = bulk;
  taken.handler = handler;
  taken.transport = next_transport_;
  taken.waiting_since.reset();
  transports_[next_transport_]->queue(taken.call);
  busy_[slot / 64] |= std::uint64_t{1} << slot % 64;
  ++in_flight_;
  ++counters_[next_transport_].calls;
}

const Call& Client::call_for(std::uint32_t xid) {
  const std::uint32_t slot = xid % max_slots;
  if (!is_busy(slot) || slots_[slot].call.xid != xid || slots_[slot].transport != receiving_transport_) {
    throw_bad_reply("a reply to no call of ours");
  }
  return slots_[slot].call;
}

void Client::deliver(const Call& call, std::span<const std::byte> message, std::uint32_t placed) {
  XdrReader in(message);
  read_reply_header(in, call.xid);
  busy_[call.slot / 64] &= ~(std::uint64_t{1} << call.slot % 64);
  --in_flight_;
  ++counters_[receiving_transport_].replies;
  counters_[receiving_transport_].bytes_placed += settings_.transport == Transport::rdma ? placed : 0;
  if (ReplyHandler* handler = slots_[call.slot].handler) {
    handler->on_reply(call.slot, in, placed);
  } else {
    answer_ = {call.slot, {in.rest().begin(), in.rest().end()}};
  }
}

void Client::flush_transports() {
  for (const auto& transport : transports_) {
    transport->flush();
  }
}

void Client::flush() {
  guarded([this] { flush_transports(); });
}

void Client::pump(Duration timeout) {
  guarded([&] {
    flush_transports();
    wait(timeout);
    last_pump_ = Clock::now();
    if (last_pump_ - last_check_ >= check_interval) [[unlikely]] {
      check_deadlines();
    }
  });
}

bool Client::receive() {
  bool any = false;
  for (receiving_transport_ = 0; receiving_transport_ < transports_.size(); ++receiving_transport_) {
    any = transports_[receiving_transport_]->receive(*this) || any;
  }
  return any;
}

// An interrupt does not end this wait: the caller lets its calls finish, and then says goodbye to the server.
void Client::wait(Duration timeout) {
  const bool spins = transports_.front()->spins();
  for (unsigned spun = 0; spins && timeout > 0s && spun < spins_before_sleep; ++spun) {
    if (receive()) {
      return;
    }
  }
  for (bool ready = false; !ready;) {
    if (receive()) {
      return;
    }
    ready = true;
    for (std::size_t index = 0; index < transports_.size(); ++index) {
      ready = transports_[index]->prepare_to_sleep(poll_fds_of(index)) && ready;
    }
  }
  const timespec slice{.tv_sec = 0, .tv_nsec = std::min(timeout, check_interval).count()};
  if (::ppoll(poll_fds_.data(), poll_fds_.size(), &slice, nullptr) > 0) {
    for (std::size_t index = 0; index < transports_.size(); ++index) {
      transports_[index]->wake(poll_fds_of(index));
    }
    receive();
  }
}

// A call is dated when it is first seen here, which keeps the clock out of `send`.
void Client::check_deadlines() {
  last_check_ = last_pump_;
  for (Slot& slot : slots_) {
    if (!is_busy(slot.call.slot)) {
      continue;
    }
    if (!slot.waiting_since) {
      slot.waiting_since = last_pump_;
    } else if (last_pump_ - *slot.waiting_since > settings_.timeout) {
      throw cannot_test(fmt::format("{} did not answer a call within {}", settings_.server.text(),
                                    format_duration(settings_.timeout)),
                        {}, ETIMEDOUT);
    }
  }
}

Answer Client::call(std::uint32_t procedure, const std::function<void(XdrWriter&, std::uint32_t)>& write_arguments,
                    bool long_reply) {
  auto slot = free_slot();
  for (; !slot; slot = free_slot()) {
    pump(check_interval);
  }
  XdrWriter out = begin(*slot, procedure);
  write_arguments(out, *slot);
  send(*slot, out, {.long_reply = long_reply}, nullptr);
  while (!answer_) {
    pump(check_interval);
  }
  return *std::exchange(answer_, std::nullopt);
}

}  // namespace nfsordma::rpc
