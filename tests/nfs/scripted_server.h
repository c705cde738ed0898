#pragma once

#include <atomic>
#include <thread>

#include "base/socket.h"
#include "nfs/client.h"
#include "rpc/xdr.h"

namespace nfsordma::nfs {

// MOUNT, NFSv3 and NFSv4.1 for one file in memory, on loopback, with the habits that Linux's server cannot be made to
// show.
class ScriptedServer : NonMovable {
 public:
  struct Habits {
    std::uint32_t most_bytes = UINT32_MAX;  // That it moves in one call, whatever it has promised.
    unsigned delay_every = 0;               // Every so many READs and WRITEs get JUKEBOX.
    unsigned restart_after = UINT32_MAX;    // WRITEs, after which its verifier changes.
    std::uint32_t extra_bytes = 0;          // More than a READ asked for.
    std::uint32_t xid_offset = 0;
    bool never_stable = false;
    bool silent = false;                // To READs and WRITEs.
    bool refuses_host = false;          // For all but NULL.
    std::uint32_t compound_status = 0;  // Of every COMPOUND.
  };

  static constexpr std::uint32_t promised_size = 8192;
  static constexpr std::array<std::byte, 32> handle{};  // About as long as Linux's.

  explicit ScriptedServer(Habits habits);

  Settings settings() const;

  // Serves on the stand-in for RDMA too, with Linux's inline size and credits. Only reads may run at the same time.
  Settings serve_over_rdma(Version version);

  std::vector<std::byte>& file() { return file_; }
  unsigned commits() const { return commits_; }

 private:
  void serve(const Fd& socket, const std::stop_token& stop);

  // These return how many bytes of a READ's data end the reply.
  std::optional<std::uint32_t> answer(rpc::XdrReader in, rpc::XdrWriter& out);
  std::uint32_t answer_io(std::uint32_t procedure, rpc::XdrReader& in, rpc::XdrWriter& out);
  std::uint32_t answer_compound(rpc::XdrReader& in, rpc::XdrWriter& out);

  std::span<const std::byte> read(std::uint64_t offset, std::uint32_t count) const;
  void write(std::uint64_t offset, std::span<const std::byte> data);
  std::uint64_t verifier() const { return writes_ > habits_.restart_after ? 2 : 1; }

  Habits habits_;
  std::vector<std::byte> file_;
  unsigned calls_ = 0;
  unsigned writes_ = 0;
  std::atomic<unsigned> commits_{0};
  Fd listener_ = tcp_listen(Address::look_up("127.0.0.1"));
  std::vector<std::jthread> connections_;
  std::jthread acceptor_;
};

}  // namespace nfsordma::nfs
