#include "nfs/scripted_server.h"

#include <fcntl.h>

#include <algorithm>

namespace nfsordma::nfs {
namespace {

enum : std::uint32_t {
  mount_program = 100005,
  mnt = 1,
  lookup3 = 3,
  read3 = 6,
  write3 = 7,
  fsinfo3 = 19,
  commit3 = 21
};

constexpr std::array<std::byte, 84> attributes{};

bool receive_exactly(const Fd& socket, std::span<std::byte> space) {
  return ::recv(socket.get(), space.data(), space.size(), MSG_WAITALL) == std::ssize(space);
}

}  // namespace

ScriptedServer::ScriptedServer(Habits habits)
    : habits_(habits), acceptor_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          if (auto socket = tcp_accept(listener_, Deadline(10ms))) {
            ::fcntl(socket->get(), F_SETFL, 0);
            connections_.emplace_back(
                [this, owned = std::move(*socket)](const std::stop_token& end) { serve(owned, end); });
          }
        }
      }) {}

Settings ScriptedServer::settings() const {
  const Address address = local_address(listener_);
  return {.name = {"127.0.0.1", "/export"},
          .address = address,
          .port = address.port(),
          .mount_port = address.port(),
          .depth = 4};
}

void ScriptedServer::serve(const Fd& socket, const std::stop_token& stop) {
  std::vector<std::byte> call;
  std::vector<std::byte> reply(4 * promised_size);
  while (!stop.stop_requested()) {
    std::array<std::byte, 4> marker{};
    if (!wait_readable(socket.get(), Deadline(10ms))) {
      continue;
    }
    if (!receive_exactly(socket, marker)) {
      return;
    }
    call.resize(rpc::XdrReader(marker).u32() & 0x7fff'ffffU);
    rpc::XdrWriter out(reply);
    if (receive_exactly(socket, call) && answer(rpc::XdrReader(call), out.u32(0))) {
      rpc::XdrWriter(reply).u32(0x8000'0000 | static_cast<std::uint32_t>(out.written().size() - 4));
      ::send(socket.get(), reply.data(), out.written().size(), MSG_NOSIGNAL);
    }
  }
}

std::optional<std::uint32_t> ScriptedServer::answer(rpc::XdrReader in, rpc::XdrWriter& out) {
  const std::uint32_t xid = in.u32();
  in.skip(8);
  const std::uint32_t program = in.u32();
  const std::uint32_t version = in.u32();
  const std::uint32_t procedure = in.u32();
  for (int credential = 0; credential < 2; ++credential) {
    in.u32();
    in.opaque();
  }
  const bool io = program != mount_program && (procedure == read3 || procedure == write3);
  if (habits_.refuses_host && procedure != 0) {
    out.u32(xid).u32(1).u32(1).u32(1).u32(1);  // Denied, with AUTH_BADCRED.
    return 0;
  }
  out.u32(xid + (io ? habits_.xid_offset : 0)).u32(1).u32(0).u64(0).u32(0);
  if (io) {
    const std::uint32_t data = answer_io(procedure, in, out);
    return habits_.silent ? std::nullopt : std::optional(data);
  }
  if (version == 4 && procedure != 0) {
    return answer_compound(in, out);
  }
  if (program == mount_program && procedure == mnt) {
    out.u32(0).string("root").u32(1).u32(1);
  } else if (program != mount_program && procedure == fsinfo3) {
    out.u32(0).u32(0).u32(promised_size).u64(0).u32(promised_size);
  } else if (program != mount_program && procedure == lookup3) {
    out.u32(0).opaque(handle).u32(1).u32(1).raw(std::array<std::byte, 80>{});
  } else if (program != mount_program && procedure == commit3) {
    ++commits_;
    out.u32(0).u64(0).u64(writes_ >= habits_.restart_after ? 2 : 1);
  }
  return 0;
}

std::uint32_t ScriptedServer::answer_io(std::uint32_t procedure, rpc::XdrReader& in, rpc::XdrWriter& out) {
  in.opaque();
  const std::uint64_t offset = in.u64();
  const std::uint32_t count = std::min(in.u32(), habits_.most_bytes);
  if (habits_.delay_every > 0 && ++calls_ % habits_.delay_every == 0) {
    out.u32(10008).u64(0);
  } else if (procedure == write3) {
    const std::uint32_t stable = in.u32();
    write(offset, in.opaque().first(count));
    out.u32(0).u32(0).u32(1).raw(attributes).u32(count).u32(habits_.never_stable ? 0 : stable).u64(verifier());
  } else {
    const auto data = read(offset, count + habits_.extra_bytes);
    const auto size = static_cast<std::uint32_t>(data.size());
    out.u32(0).u32(1).raw(attributes).u32(size).u32(offset + size >= file_.size() ? 1 : 0).opaque(data);
    return size;
  }
  return 0;
}

std::span<const std::byte> ScriptedServer::read(std::uint64_t offset, std::uint32_t count) const {
  const auto rest = std::span(file_).subspan(std::min(file_.size(), offset));
  return rest.first(std::min<std::size_t>(rest.size(), count));
}

void ScriptedServer::write(std::uint64_t offset, std::span<const std::byte> data) {
  file_.resize(std::max(file_.size(), offset + data.size()));
  std::copy(data.begin(), data.end(), file_.data() + offset);
  ++writes_;
}

}  // namespace nfsordma::nfs
