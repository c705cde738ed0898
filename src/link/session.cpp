#include "link/session.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/random.h"
#include "base/socket.h"
#include "counters/host_usage.h"
#include "host/facts.h"
#include "host/network.h"
#include "link/threads.h"
#include "verbs/endpoint.h"

namespace nfsordma::link {
namespace {

constexpr Duration heartbeat = 1s;

// How long an end waits on a silent control connection. A stalled initiator reports its error sooner, and knows the
// cause. The client gives up before the server, or it would see only that the server has closed the data connection.
Duration patience_of(End end) { return stall_timeout + 5s + (end == End::server ? 3 * heartbeat : 0s); }

struct Request {
  Test test;
  std::string address;
  std::uint64_t token = 0;
  Cpus cpus;

  static void fields(auto& self, auto& field) {
    field("test", self.test);
    field("address", self.address);
    field("token", self.token);
    field.added("cpus", self.cpus);
  }
};

struct Summary {
  Moved moved;
  std::optional<DeviceUsed> device;
  counters::HostUsage usage;
  std::optional<unsigned> numa_node;
  unsigned cpus = 0;

  static void fields(auto& self, auto& field) {
    field("moved", self.moved);
    field("device", self.device);
    field("vitals", self.usage);
    field("numa_node", self.numa_node);
    field("cpus", self.cpus);
  }
};

// Keeps the two ends in step while their threads work. Each says when its clocks have started, if it initiates, and
// when it has nothing more to send. Both measure their CPUs from the first of those to the last.
class Conversation {
 public:
  Conversation(Channel& control, End end, Threads& threads, counters::CounterSource counter_source)
      : control_(control), threads_(threads), counter_source_(std::move(counter_source)), silence_(patience_of(end)) {}

  counters::HostUsage hold(const std::function<void()>& on_tick) {
    threads_.start();
    Deadline beat(heartbeat);
    for (speak(); !said_done_ || !heard_done_; speak()) {
      std::array<pollfd, 2> watched{{{control_.descriptor(), POLLIN, 0}, {threads_.descriptor(), POLLIN, 0}}};
      if (control_.wait_for_input(Deadline(0s)) || silence_.passed()) {
        listen();
      } else if (!wait_for_any(watched, beat)) {
        control_.send(Json::object());
        on_tick();
        beat = Deadline(heartbeat);
      }
    }
    return counters::read_usage(counter_source_).since(before_.value_or(counters::HostUsage{}));
  }

 private:
  void start_meter() {
    if (!before_) {
      before_ = counters::read_usage(counter_source_);
    }
  }

  void speak() {
    threads_.look();
    const bool is_done = threads_.has_driven();
    if (threads_.is_timing() && !std::exchange(said_timing_, true)) {
      control_.send({{"timing", true}});
      start_meter();
    }
    if (is_done && !std::exchange(said_done_, true)) {
      control_.send({{"done", true}});
    }
  }

  void listen() {
    const Json message = control_.receive(silence_);
    silence_ = Deadline(silence_.allowed());
    heard_done_ = heard_done_ || message.contains("done");
    if (message.contains("timing")) {
      start_meter();
    }
  }

  Channel& control_;
  Threads& threads_;
  counters::CounterSource counter_source_;
  Deadline silence_;
  std::optional<counters::HostUsage> before_;
  bool said_timing_ = false;
  bool said_done_ = false;
  bool heard_done_ = false;
};

// Ours, and then the peer's.
std::pair<Summary, Summary> take_part(Channel& control, End end, Threads& threads, const host::Placement& placement,
                                      const counters::CounterSource& counter_source,
                                      const std::function<void()>& on_tick) {
  const auto device = threads.device();
  const counters::HostUsage usage = Conversation(control, end, threads, counter_source).hold(on_tick);
  threads.finish();
  const Summary ours{threads.moved(), device, usage, placement.node_number(), placement.cpu_count(allowed_cpus())};
  Json summary = encode(ours);
  summary["vitals"] = counters::to_peer(summary["vitals"]);
  control.send({{"summary", summary}});
  for (const Deadline deadline(stall_timeout); !deadline.passed();) {
    if (summary = control.receive(deadline).value("summary", Json()); summary.is_object()) {
      summary["vitals"] = counters::from_peer(summary["vitals"]);
      return {ours, decode<Summary>(summary, "summary")};
    }
  }
  throw cannot_test(control.peer() + " did not end the test");
}

// A peer that meets a fault hangs up on the data first, and then says why.
void prefer_peers_error(Channel& control, const Error& ours) {
  if (ours.code() == ECONNRESET || ours.code() == ECONNABORTED || ours.code() == EPIPE) {
    for (const Deadline deadline(2s); !deadline.passed() && control.wait_for_input(deadline) && !control.has_ended();) {
      control.receive(Deadline(2s));
    }
  }
}

host::Placement place_end(const Test& test, const Address& local, const Cpus& asked) {
  require_allowed(asked);
  return host::place_threads(test.threads(), asked, host::node_of_port(local), allowed_cpus());
}

void require_memory(const Test& test, std::optional<std::uint64_t> granted) {
  const auto half = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)) / 2;
  if (const std::uint64_t most = std::min(granted.value_or(half), half); test.memory() > most) {
    throw bad_input(
        fmt::format("this test needs {} of memory, and may have {}", format_bytes(test.memory()), format_bytes(most)),
        most < half ? "Ask for less, or start the listener with a larger --max-memory."
                    : "Use a smaller size or depth, or fewer jobs or queues.");
  }
}

Address address_granted(const Request& request, const Allowance& allowance) {
  const auto address = Address::parse(request.address);
  if (!address || !host::interface_with(*address)) {
    throw bad_input(fmt::format("no interface has the address {}", request.address),
                    "HOST must be an address of the host that --ssh or --listen leads to.");
  }
  if (allowance.address && allowance.address->host() != address->host()) {
    throw bad_input("the listener is bound to " + allowance.address->host());
  }
  return *address;
}

Listening listen_for_data(const Handshake& handshake, const Address& address) {
  const auto listen = handshake.test.op == Op::tcp ? listen_tcp : listen_rdma;
  try {
    return listen(handshake, address.with_port(preferred_data_port));
  } catch (const Error& error) {
    // rdma_cm reports a port in use as either.
    if (error.code() != EADDRINUSE && error.code() != EADDRNOTAVAIL) {
      throw;
    }
  }
  return listen(handshake, address.with_port(0));
}

// Nothing unless the user chose: then the connection is made just as NFS makes it.
std::optional<Address> chosen_source(const Endpoints& ends) {
  const LocalPort& local_port = ends.local_port;
  if (!local_port.source && !local_port.device && !local_port.gid_index) {
    return std::nullopt;
  }
  return local_port.address_toward(ends.server, source_address_for(ends.server));
}

// An older peer has errors and no names for them.
std::optional<counters::FabricCounts> counts_of(const counters::HostUsage& usage) {
  const bool is_known = !usage.fabric.empty() || usage.fabric_errors == 0U || usage.pauses_received;
  return is_known ? std::optional(usage.fabric) : std::nullopt;
}

Result result_of(const Test& test, const Summary& client, const Summary& server) {
  for (const auto& [end, usage] : {std::pair{"client", client.usage}, {"server", server.usage}}) {
    if (usage.link_drops > 0U) {
      throw cannot_test(fmt::format("the {}'s link went down during the test", end));
    }
  }
  Moved sum = client.moved;
  sum.overlay(server.moved);
  if (sum.measured.operations == 0 && sum.lost > 0) {
    throw cannot_test(fmt::format("none of {} datagrams of {} arrived", sum.lost, format_bytes(test.size)),
                      "If small messages pass, look for a hop with a smaller MTU.");
  }
  const auto faults = [&](auto count) {
    return client.device ? counters::faults_of(client.usage.*count, server.usage.*count) : std::nullopt;
  };
  return {.test = test,
          .measured = sum.measured,
          .client_device = client.device,
          .server_device = server.device,
          .client_initiated_bytes = client.moved.measured.bytes,
          .lost = test.op == Op::ud ? std::optional(sum.lost) : std::nullopt,
          .client_cpu = client.usage.busy(),
          .server_cpu = server.usage.busy(),
          .client_node = client.numa_node,
          .server_node = server.numa_node,
          .client_cpus = client.cpus,
          .server_cpus = server.cpus,
          .fabric_errors = faults(&counters::HostUsage::fabric_errors),
          .ack_timeouts = faults(&counters::HostUsage::ack_timeouts),
          .client_counts = counts_of(client.usage),
          .server_counts = counts_of(server.usage)};
}

}  // namespace

std::array<std::byte, 8> token_bytes(std::uint64_t token) {
  std::array<std::byte, 8> bytes{};
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(std::exchange(token, token >> 8U));
  }
  return bytes;
}

verbs::PortLimits limits_toward(const Endpoints& ends) {
  return verbs::Endpoint::toward(ends.server, Deadline(stall_timeout), chosen_source(ends)).limits();
}

Result run_test(Channel& control, const Endpoints& ends, const Test& test, const OnProgress& on_progress) {
  validate(test);
  require_memory(test, std::nullopt);
  const std::string activity = test.description();
  const auto on_tick = [&, start = Clock::now()] {
    if (on_progress) {
      on_progress(activity, to_seconds(Clock::now() - start) / to_seconds(test.warmup + test.time));
    }
  };
  on_tick();
  const auto source = chosen_source(ends);
  const Address local = source.value_or(source_address_for(ends.server));
  const auto placement = place_end(test, local, ends.client_cpus);
  const counters::CounterSource counter_source = counters::counter_source_of(host::collect_facts(local));

  const Request request{test, ends.server.host(), random_number(), ends.server_cpus};
  control.send({{"link", encode(request)}});
  const Address data =
      ends.server.with_port(decode<std::uint16_t>(control.receive(Deadline(stall_timeout))["port"], "port"));
  EventFd stop;
  const Handshake handshake{test, request.token, control, stop};
  std::optional<Threads> threads;
  try {
    threads.emplace(test, End::client, (test.op == Op::tcp ? connect_tcp : connect_rdma)(handshake, data, source),
                    placement, stop);
    if (const auto device = threads->device()) {
      ends.local_port.require_met_by(*device);
    }
    const auto [client, server] = take_part(control, End::client, *threads, placement, counter_source, on_tick);
    control.send(Json::object());  // Only now may the server hang up.
    return result_of(test, client, server);
  } catch (const Error& error) {
    prefer_peers_error(control, error);
    control.send_error(error);
    throw;
  }
}

void serve_test(Channel& control, const Json& request, const Allowance& allowance) {
  const auto asked = decode<Request>(request, "link");
  validate(asked.test);
  require_memory(asked.test, allowance.memory);
  const Address address = address_granted(asked, allowance);
  const auto placement = place_end(asked.test, address, asked.cpus);
  const counters::CounterSource counter_source = counters::counter_source_of(host::collect_facts(address));
  EventFd stop;
  Listening listening = listen_for_data({asked.test, asked.token, control, stop}, address);
  control.send({{"port", listening.port}});
  Threads threads(asked.test, End::server, std::exchange(listening.accept, {}), placement, stop);
  take_part(control, End::server, threads, placement, counter_source, [] {});
  control.receive(Deadline(stall_timeout));
}

}  // namespace nfsordma::link
