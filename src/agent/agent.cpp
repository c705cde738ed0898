#include "agent/agent.h"

#include <fmt/core.h>

#include "agent/disk.h"
#include "base/json.h"
#include "base/socket.h"
#include "base/version.h"
#include "host/facts.h"
#include "host/storage.h"
#include "host/survey.h"
#include "host/vitals.h"
#include "link/session.h"

namespace nfsordma::agent {
namespace {

enum class Caller { authenticated, anyone };

// Nothing if it is no question that we know.
std::optional<Json> answer_of(const Json& request, Channel& client) {
  if (request.contains("facts")) {
    return encode(host::collect_facts(Address::look_up(decode<std::string>(request["facts"], "facts"))));
  }
  if (request.contains("tree")) {
    const host::Tree tree;
    host::survey(tree);
    return Json{{"paths", encode(tree.recording())}};
  }
  if (request.contains("storage")) {
    return Json{{"storage", encode(host::collect_storage_facts(
                                decode<std::string>(request["storage"], "storage"),
                                decode<std::string>(request.value("client", Json("")), "client")))}};
  }
  if (request.contains("vitals")) {
    return encode(host::read_vitals(decode<host::Gauge>(request["vitals"], "vitals")));
  }
  if (request.contains("disk")) {
    const auto mind_client = [&](const std::string& /*activity*/, double /*done*/) {
      if (client.has_ended()) {
        throw cannot_test("the client has gone");
      }
    };
    return encode(run_disk_test(decode<DiskTest>(request["disk"], "disk"), mind_client));
  }
  return std::nullopt;
}

void answer(Channel& client, const Json& request, Caller caller, const link::Allowance& allowance) {
  if (request.contains("link")) {
    link::serve_test(client, request["link"], allowance);
  } else if (const auto reply = caller == Caller::authenticated ? answer_of(request, client) : std::nullopt) {
    client.send(*reply);
  } else {
    throw cannot_test(fmt::format("nfsordma {} does not know this request", version()),
                      "Install the same release on both hosts.");
  }
}

void serve(Channel& client, Caller caller, const link::Allowance& allowance = {}) {
  const Duration idle_limit = caller == Caller::authenticated ? agent_patience : 30s;
  try {
    client.send({{"nfsordma", version()}, {"protocol", protocol_version}});
    while (true) {
      const Deadline deadline(idle_limit);
      if (client.wait_for_input(deadline) && client.has_ended()) {
        return;
      }
      if (const Json request = client.receive(deadline); !request.empty() || caller == Caller::anyone) {
        answer(client, request, caller, allowance);
      }
    }
  } catch (const Error& error) {
    client.send_error(Error(error.exit(), std::string("on the server: ") + error.what(), error.fix(), error.code()));
    throw;
  }
}

}  // namespace

bool serve_standard_streams() {
  Channel client(Fd(STDIN_FILENO), Fd(STDOUT_FILENO), "the client");
  try {
    serve(client, Caller::authenticated);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Fd listen_for_link_clients(std::uint16_t port, const std::optional<Address>& address) {
  if (address) {
    return tcp_listen(address->with_port(port));
  }
  try {
    return tcp_listen(Address::look_up("::").with_port(port));
  } catch (const Error& error) {
    if (error.code() != EAFNOSUPPORT) {
      throw;
    }
  }
  return tcp_listen(Address::look_up("0.0.0.0").with_port(port));
}

std::string serve_one_link_client(const Fd& listener, const Deadline& deadline, const link::Allowance& allowance) {
  auto socket = tcp_accept(listener, deadline);
  if (!socket) {
    throw cannot_test(fmt::format("no client came within {}", format_duration(deadline.allowed())));
  }
  std::string address = peer_address(*socket).host();
  if (const std::string mapped = "::ffff:"; address.starts_with(mapped)) {
    address.erase(0, mapped.size());
  }
  Channel client(std::move(*socket), "the client at " + address);
  client.limit_messages(256_KiB);  // A full histogram takes a quarter of that.
  serve(client, Caller::anyone, allowance);
  return address;
}

}  // namespace nfsordma::agent
