#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <thread>

#include "base/handle.h"
#include "base/units.h"

// A stand-in for libibverbs and librdmacm. It defines the functions that src/verbs calls, so the linker prefers them to
// the libraries'. Both ends of a connection are in this process, on one RoCE device that has every address.
//
// It is a model, and no card. Where cards differ it takes the strict side: a queue is exactly as deep as was asked, and
// a Send that finds no receive is not tried again.
namespace nfsordma::fake_verbs {

struct Limits {
  int queue_depth = 16384;
  int completions = 65536;
  std::uint32_t inline_bytes = 220;
  int reads_in_flight = 16;
  ibv_mtu mtu = IBV_MTU_1024;
  std::uint32_t message_size = 1_GiB;
};

struct Counters {
  // Bytes that have arrived, by the operation that moved them.
  std::uint64_t sent = 0;
  std::uint64_t written = 0;
  std::uint64_t read = 0;
  std::uint64_t in_datagrams = 0;

  std::uint64_t events_requested = 0;
};

// The process has an RDMA device for as long as this lives, and none otherwise. One at a time.
// It fails the test if an RDMA object outlives it, as one does that was released before its users.
class Device : NonMovable {
 public:
  explicit Device(const Limits& limits = {});
  ~Device();

 private:
  std::thread worker_;
};

Counters counters();

// From now on, the last byte of every transfer arrives wrong.
void damage_transfers();

}  // namespace nfsordma::fake_verbs
