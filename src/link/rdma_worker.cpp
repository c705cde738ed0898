#include <algorithm>

#include <fmt/format.h>

#include "base/json.h"
#include "host/qos.h"
#include "host/rdma_devices.h"
#include "link/queue_pair.h"
#include "link/worker.h"

namespace nfsordma::link {
namespace {

using QueuePairs = std::vector<std::unique_ptr<QueuePair>>;

// Between two looks at the clock and the descriptors, while polling: about a millisecond.
constexpr unsigned polls_per_look = 20'000;

class RdmaWorker final : public LinkWorker {
 public:
  RdmaWorker(const Handshake& handshake, QueuePairs qps)
      : test_(handshake.test),
        stop_(handshake.stop),
        qps_(std::move(qps)),
        polls_(first().waiting() == verbs::Waiting::poll),
        poll_fds_(2 * qps_.size() + 1) {
    poll_fds_.back() = {stop_.descriptor(), POLLIN, 0};
  }

  Moved drive(Stopwatch stopwatch) override {
    Count count;
    Clock::time_point now = stopwatch.start();
    Clock::time_point last_progress = now;
    Duration longest_gap{};
    const auto complete = [&](QueuePair& qp, std::span<const ibv_wc> ready) {
      now = Clock::now();
      longest_gap = std::max(longest_gap, now - std::exchange(last_progress, now));
      qp.complete(ready, now, count);
    };
    while (advance(now, stopwatch.runs_at(now), count)) {
      if (!take_completions(complete)) {
        now = Clock::now();
        require_progress(now - last_progress);
      }
    }
    // A wait for lost datagrams does not count, but the test is never shorter than its stopwatch.
    const Duration elapsed = std::max(count.ended.value_or(now), std::min(now, stopwatch.end())) - stopwatch.start();
    return {{count.messages * test_.size, count.messages, elapsed, count.latencies.save(), longest_gap}, count.lost};
  }

  // What has come by the time of the stop is still checked. That is at most a window, but after an error the peer may
  // go on sending.
  void respond() override {
    const auto answer = [](QueuePair& qp, std::span<const ibv_wc> ready) { qp.answer(ready); };
    // The device serves a Read or a plain Write by itself, so polling would only fill a CPU.
    polls_ = polls_ && test_.op != Op::read && (test_.op != Op::write || test_.mode == Mode::latency);
    while (!stop_.is_set()) {
      take_completions(answer);
    }
    for (unsigned batches = 0; batches < receive_batches * test_.depth && take_completions(answer); ++batches) {
    }
  }

  std::optional<DeviceUsed> device() const override {
    const verbs::Endpoint& endpoint = first().endpoint();
    const std::string driver = host::read_rdma_driver(endpoint.device_name());
    const ibv_ah_attr path = first().path();
    const bool has_gid = path.is_global != 0 && !endpoint.is_iwarp();
    const auto gid_index = has_gid ? std::optional<unsigned>(path.grh.sgid_index) : std::nullopt;
    DeviceUsed used{endpoint.device_name(),  driver,   first().is_software(), first().waiting(),
                    endpoint.id()->port_num, gid_index};
    if (endpoint.is_roce()) {
      used.tos = host::read_forced_tos({}, used.name, endpoint.id()->port_num).value_or(path.grh.traffic_class);
    } else if (!endpoint.is_iwarp()) {
      used.service_level = path.sl;
    }
    return used;
  }

 private:
  verbs::Connection& first() const { return qps_.front()->connection(); }

  bool advance(Clock::time_point now, bool may_start, Count& count) {
    bool is_busy = false;
    for (const auto& qp : qps_) {
      is_busy = qp->advance(now, may_start, count) || is_busy;
    }
    return is_busy;
  }

  void require_progress(Duration silence) const {
    throw_if_stopped(stop_);
    if (silence > stall_timeout) {
      throw cannot_test(fmt::format("no {} to {} completed in {}{}", test_.title(), first().endpoint().peer_name(),
                                    format_duration(stall_timeout), first().device_report()),
                        "If small messages pass, look for a hop with a smaller MTU.");
    }
  }

  // Returns false if none came within the attention span, or before the stop.
  bool take_completions(const auto& take) {
    std::optional<Deadline> deadline;  // Made only once there is a wait, to keep the clock off the fast path.
    for (unsigned polls = 1; true; ++polls) {
      bool any = false;
      for (const auto& qp : qps_) {
        if (const auto ready = qp->connection().poll(completions_); !ready.empty()) {
          take(*qp, ready);
          any = true;
        }
      }
      if (any) {
        return true;
      }
      if (polls_ && polls % polls_per_look != 0) {
        continue;
      }
      if (deadline && (stop_.is_set() || deadline->passed())) {
        check_devices();
        return false;
      }
      if (!prepare_to_sleep()) {
        continue;
      }
      if (!deadline) {
        deadline.emplace(attention_span);
      }
      sleep(*deadline);
    }
  }

  void check_devices() {
    for (const auto& qp : qps_) {
      if (!stop_.is_set()) {
        qp->connection().check_device();
      }
    }
  }

  std::span<pollfd, 2> poll_fds_of(std::size_t qp) { return std::span(poll_fds_).subspan(2 * qp).first<2>(); }

  bool prepare_to_sleep() {
    bool may_sleep = true;
    for (std::size_t index = 0; index < qps_.size(); ++index) {
      may_sleep = qps_[index]->connection().prepare_to_sleep(poll_fds_of(index)) && may_sleep;
    }
    return may_sleep;
  }

  void sleep(const Deadline& deadline) {
    if (wait_for_any(poll_fds_, polls_ ? Deadline(0s) : deadline) && !stop_.is_set()) {
      for (std::size_t index = 0; index < qps_.size(); ++index) {
        qps_[index]->connection().wake(poll_fds_of(index));
      }
    }
  }

  Test test_;
  const EventFd& stop_;
  QueuePairs qps_;
  bool polls_;
  std::vector<pollfd> poll_fds_;
  std::array<ibv_wc, poll_batch> completions_{};
};

std::unique_ptr<QueuePair> make_qp(const Test& test, verbs::Endpoint endpoint) {
  require_within(test, endpoint.limits());
  if (test.op == Op::ud) {
    return make_ud_qp(test, std::move(endpoint));
  }
  if (test.mode == Mode::latency && test.op != Op::read) {
    return make_latency_qp(test, std::move(endpoint));
  }
  return make_bandwidth_qp(test, std::move(endpoint));
}

PeerInfo receive_peer_info(const Handshake& handshake) {
  return decode<PeerInfo>(handshake.control.receive(Deadline(stall_timeout)));
}

WorkerMaker workers_of(const Handshake& handshake, std::function<std::unique_ptr<QueuePair>()> connect) {
  return [handshake, connect = std::move(connect)] {
    QueuePairs qps;
    while (qps.size() < handshake.test.queues) {
      qps.push_back(connect());
    }
    return std::make_unique<RdmaWorker>(handshake, std::move(qps));
  };
}

bool holds_token(const verbs::Endpoint& endpoint, std::uint64_t token) {
  const auto expected = token_bytes(token);
  const auto& offered = endpoint.request().private_data;
  return offered.size() >= expected.size() && std::equal(expected.begin(), expected.end(), offered.begin());
}

std::unique_ptr<QueuePair> accept_qp(const Handshake& handshake, verbs::Endpoint& listener) {
  const Deadline deadline(stall_timeout + 5s);  // The client gives up first, and knows more about why.
  while (!deadline.passed() && !handshake.control.wait_for_input(Deadline(0s))) {
    if (auto endpoint = listener.next_request(Deadline(250ms)); endpoint && holds_token(*endpoint, handshake.token)) {
      auto qp = make_qp(handshake.test, std::move(*endpoint));
      qp->connection().accept(deadline);
      handshake.control.send(encode(qp->local_info()));
      qp->set_peer(receive_peer_info(handshake));
      return qp;
    }
  }
  handshake.control.receive(Deadline(0s));  // Throws the client's own error, if it sent one.
  throw cannot_test("the client did not connect over RDMA");
}

}  // namespace

WorkerMaker connect_rdma(const Handshake& handshake, const Address& server, const std::optional<Address>& source) {
  return workers_of(handshake, [handshake, server, source] {
    const Deadline deadline(stall_timeout);
    auto qp = make_qp(handshake.test, verbs::Endpoint::toward(server, deadline, source, handshake.test.tos));
    qp->connection().connect(token_bytes(handshake.token), verbs::Reads::both_ways, deadline);
    const PeerInfo peer = receive_peer_info(handshake);
    qp->set_peer(peer);
    qp->speak_first(peer, deadline);
    handshake.control.send(encode(qp->local_info()));  // The server sends nothing until it has this.
    return qp;
  });
}

Listening listen_rdma(const Handshake& handshake, const Address& address) {
  const auto listener = std::make_shared<verbs::Endpoint>(verbs::Endpoint::listening_on(address));
  return {listener->local_port(),
          workers_of(handshake, [handshake, listener] { return accept_qp(handshake, *listener); })};
}

}  // namespace nfsordma::link
