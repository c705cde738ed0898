#include "nfs/ping.h"

#include <fmt/format.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "nfs/status.h"
#include "nfs/v4_session.h"

namespace nfsordma::nfs {
namespace {

constexpr std::uint32_t null_procedure = 0;
constexpr std::uint32_t minor_version_mismatch = 10021;
constexpr Duration shortest_ack_timeout = 500ms;

rpc::Settings settings_for(const TransportAddress& address, std::uint32_t major) {
  return {.server = address.server,
          .transport = address.transport,
          .program = {nfs_program, major},
          .timeout = address.timeout,
          .connect_timeout = address.timeout};
}

bool answers_null(rpc::Client& client) {
  // A server that wants Kerberos refuses even this, but only for a version that it has.
  return unless(EPROTONOSUPPORT, [&] {
    unless(EACCES, [&] { client.call(null_procedure, [](rpc::XdrWriter& /*out*/, std::uint32_t /*slot*/) {}); });
  });
}

// With no tag, and one operation or none. Returns the reply.
std::vector<std::byte> call_compound(rpc::Client& client, std::uint32_t minor,
                                     const std::function<void(rpc::XdrWriter&)>& write_operation = {}) {
  const auto write_arguments = [&](rpc::XdrWriter& out, std::uint32_t /*slot*/) {
    out.u32(0).u32(minor).u32(write_operation ? 1 : 0);
    if (write_operation) {
      write_operation(out);
    }
  };
  return client.call(compound_procedure, write_arguments, static_cast<bool>(write_operation))
      .results;  // A name can be long.
}

// An owner can be any bytes.
std::string read_text(rpc::XdrReader& in) {
  const auto bytes = in.opaque();
  return printable({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

struct Listener final : rpc::ReplyHandler {
  void on_reply(std::uint32_t /*slot*/, rpc::XdrReader& /*results*/, std::uint32_t /*placed*/) override {
    heard = true;
  }

  bool heard = false;
};

}  // namespace

std::vector<std::string> offered_versions(const TransportAddress& address) {
  std::vector<std::string> versions;
  if (rpc::Client client(settings_for(address, 3)); answers_null(client)) {
    versions.emplace_back("3");
  }
  if (rpc::Client client(settings_for(address, 4)); answers_null(client)) {
    for (std::uint32_t minor = 0; minor <= 2; ++minor) {
      const auto reply = unless(EACCES, [&] { return call_compound(client, minor); });
      if (!reply) {
        versions.emplace_back(unknown_minor);
        break;
      }
      if (rpc::XdrReader(*reply).u32() != minor_version_mismatch) {
        versions.push_back("4." + std::to_string(minor));
      }
    }
  }
  return versions;
}

bool may_offer(const std::vector<std::string>& offered, const std::string& version) {
  return any_of(offered, [&](const std::string& each) {
    return each == version || (each[0] == version[0] && (each == unknown_minor || version == unknown_minor));
  });
}

// Padding is no data that may travel in a chunk of its own (RFC 8166, section 6.1), so a large call goes whole.
Echo ping(const TransportAddress& address, const std::string& version, std::size_t padding) {
  const PageBuffer message(rpc::longest_head + 4 + rpc::padded(padding));
  Listener listener;
  rpc::Client client(settings_for(address, version == "3" ? 3 : 4));
  client.expose(message.bytes());
  const std::uint32_t slot = client.free_slot().value();
  rpc::XdrWriter call(message.bytes());
  call.raw(client.begin(slot, null_procedure).written()).opaque(std::vector<std::byte>(padding));
  client.send(slot, call, {}, &listener);
  const Deadline too_soon_for_loss(shortest_ack_timeout);
  try {
    while (!listener.heard) {
      client.pump(address.timeout);
    }
  } catch (const Error& error) {
    if (error.code() == EPROTO || error.code() == EACCES) {
      return Echo::arrived;  // To refuse the RPC message, the server has read it.
    }
    const bool has_hung_up = error.code() == ECONNRESET && !too_soon_for_loss.passed();
    return error.code() == EBADMSG || has_hung_up ? Echo::refused : Echo::lost;
  }
  return Echo::arrived;
}

Duration time_round_trip(const TransportAddress& address, const std::string& version) {
  constexpr std::size_t fewest_calls = 3;
  constexpr std::size_t most_calls = 201;
  rpc::Client client(settings_for(address, version == "3" ? 3 : 4));
  answers_null(client);  // The first call also waits for the server to take the connection.
  std::vector<Duration> times;
  for (const Deadline enough(100ms); times.size() < (enough.passed() ? fewest_calls : most_calls);) {
    const Clock::time_point start = Clock::now();
    answers_null(client);
    times.push_back(Clock::now() - start);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

rpc::Grant ask_for_credits(const TransportAddress& address, const std::string& version) {
  rpc::Settings settings = settings_for(address, version == "3" ? 3 : 4);
  settings.slots = 256;  // Some servers grant no more than is asked for.
  rpc::Client client(settings);
  answers_null(client);
  return client.grant().value();
}

ServerIdentity identify_server(const TransportAddress& address) {
  rpc::Client client(settings_for(address, 4));
  const auto reply = call_compound(client, 1, [](rpc::XdrWriter& out) {
    write_op(out, Op::exchange_id).u64(random_number()).string("nfsordma-" + random_name()).u32(0).u32(0).u32(0);
  });
  rpc::XdrReader in(reply);
  check_status(in.u32(), "ask the server who it is");
  in.opaque();  // The tag.
  in.skip(12);  // The number of results, the operation and its status.
  const std::uint64_t client_id = in.u64();
  in.skip(20);  // The sequence, flags, no state protection, and the owner's minor id.
  ServerIdentity identity{read_text(in)};
  in.opaque();  // The scope.
  if (in.u32() > 0) {
    const std::string domain = read_text(in);
    identity.implementation = fmt::format("{} ({})", read_text(in), domain);
  }
  call_compound(client, 1, [&](rpc::XdrWriter& out) { write_op(out, Op::destroy_clientid).u64(client_id); });
  return identity;
}

}  // namespace nfsordma::nfs
