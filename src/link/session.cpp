#include "link/session.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/random.h"
#include "host/network.h"
#include "link/wire.h"

namespace nfsordma::link {
namespace {

struct Request {
  Test test;
  std::string address;
  std::uint64_t token = 0;

  static void fields(auto& self, auto& field) {
    field("test", self.test);
    field("address", self.address);
    field("token", self.token);
  }
};

// Empty while the initiator is still at work. Each end sends one with `finished` before it closes the connection.
struct Report {
  bool finished = false;
  std::optional<stats::Measurement> measured;
  std::optional<DeviceUsed> device;

  static void fields(auto& self, auto& field) {
    field("finished", self.finished);
    field("measured", self.measured);
    field("device", self.device);
  }
};

struct Outcome {
  stats::Measurement measured;
  std::optional<DeviceUsed> peer_device;
};

Outcome initiate(Wire& wire, Channel& control, const Test& test, const std::function<void()>& on_tick) {
  const auto tick = [&] {
    control.send(encode(Report{}));
    on_tick();
  };
  if (test.warmup > 0s) {
    wire.drive(Stopwatch(test.warmup, tick));
  }
  const stats::Measurement measured = wire.drive(Stopwatch(test.time, tick));
  control.send(encode(Report{true, measured, wire.device()}));
  return {measured, decode<Report>(control.receive(Deadline(stall_timeout))).device};
}

Outcome follow(Wire& wire, Channel& control, const std::function<void()>& on_tick) {
  while (true) {
    const Deadline deadline(stall_timeout + 5s);  // A stalled initiator speaks up first, and knows more about why.
    while (!control.wait_for_input(Deadline(0s)) && !deadline.passed()) {
      wire.respond(control, deadline);
    }
    const auto report = decode<Report>(control.receive(deadline));
    if (report.finished && report.measured) {
      control.send(encode(Report{true, std::nullopt, wire.device()}));
      return {*report.measured, report.device};
    }
    on_tick();
  }
}

std::unique_ptr<Wire> accept_on(const Address& address, const Request& request, Channel& control) {
  const Announce announce = [&](std::uint16_t port) { control.send({{"port", port}}); };
  return request.test.op == Op::tcp ? accept_tcp(request.test, address, request.token, announce)
                                    : accept_rdma(request.test, address, request.token, control, announce);
}

std::unique_ptr<Wire> accept(const Request& request, Channel& control) {
  const auto address = Address::parse(request.address);
  if (!address || !host::interface_with(*address)) {
    throw bad_input(fmt::format("no interface has the address {}", request.address),
                    "HOST must be an address of the host that --ssh or --listen leads to.");
  }
  try {
    return accept_on(address->with_port(preferred_data_port), request, control);
  } catch (const Error& error) {
    // rdma_cm reports a port in use as either.
    if (error.code() != EADDRINUSE && error.code() != EADDRNOTAVAIL) {
      throw;
    }
  }
  return accept_on(address->with_port(0), request, control);
}

}  // namespace

std::array<std::byte, 8> token_bytes(std::uint64_t token) {
  std::array<std::byte, 8> bytes{};
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(std::exchange(token, token >> 8U));
  }
  return bytes;
}

Result run_test(Channel& control, const Address& server, const Test& test, const OnProgress& on_progress) {
  validate(test);
  const std::string activity = test.description();
  const auto on_tick = [&, start = Clock::now()] {
    if (on_progress) {
      on_progress(activity, to_seconds(Clock::now() - start) / to_seconds(test.warmup + test.time));
    }
  };
  on_tick();

  const Request request{test, server.host(), random_number()};
  control.send({{"link", encode(request)}});
  const Address data =
      server.with_port(decode<std::uint16_t>(control.receive(Deadline(stall_timeout))["port"], "port"));
  std::unique_ptr<Wire> wire;
  try {
    wire =
        test.op == Op::tcp ? connect_tcp(test, data, request.token) : connect_rdma(test, data, request.token, control);
    const Outcome outcome =
        test.initiator == End::client ? initiate(*wire, control, test, on_tick) : follow(*wire, control, on_tick);
    control.send(Json::object());  // Only now may the server hang up.
    return {test, outcome.measured, wire->device(), outcome.peer_device};
  } catch (const Error& error) {
    control.send_error(error);
    throw;
  }
}

void serve_test(Channel& control, const Json& request) {
  const auto decoded = decode<Request>(request, "link");
  validate(decoded.test);
  const auto wire = accept(decoded, control);
  const auto no_progress = [] {};
  decoded.test.initiator == End::server ? initiate(*wire, control, decoded.test, no_progress)
                                        : follow(*wire, control, no_progress);
  control.receive(Deadline(stall_timeout));
}

}  // namespace nfsordma::link
