#pragma once

#include <array>

#include "rpc/transport.h"

namespace nfsordma::rpc {

// Takes a TCP stream apart into replies (RFC 5531, section 11), in whatever pieces it arrives and however the server
// fragments it. It says where the next bytes belong, so that a reply's data can be received straight into its sink.
class RecordReader : NonMovable {
 public:
  RecordReader() { start_record(); }

  // Never empty.
  std::span<std::byte> wanted();

  // After that many bytes were stored at the start of `wanted`.
  void advance(std::size_t count, Receiver& receiver);

  // For bytes that were received somewhere else.
  void feed(std::span<const std::byte> bytes, Receiver& receiver);

 private:
  enum class Part { start, data, padding, whole };

  void advance_marker(std::size_t count);
  void start_record();
  void next_part(Receiver& receiver);
  bool divert_data(const Call& call);
  void finish_record(Receiver& receiver);

  std::array<std::byte, 4> marker_{};
  std::size_t marker_size_ = 0;
  std::size_t fragment_left_ = 0;
  bool last_fragment_ = false;

  Part part_ = Part::start;
  std::span<std::byte> target_;  // What is left to fill of this part.
  std::size_t head_size_ = 0;
  std::uint32_t placed_ = 0;
  std::array<std::byte, 4> padding_{};
  std::array<std::byte, longest_reply> message_{};
};

}  // namespace nfsordma::rpc
