#include "rpc/record_reader.h"

#include <algorithm>

#include "rpc/message.h"

namespace nfsordma::rpc {
namespace {

constexpr std::uint32_t last_fragment_bit = 0x8000'0000;

// Enough for all that comes before a reply's data, with the largest verifier.
constexpr std::size_t start_size = 640;

}  // namespace

std::span<std::byte> RecordReader::wanted() {
  return fragment_left_ == 0 ? std::span(marker_).subspan(marker_size_)
                             : target_.first(std::min(target_.size(), fragment_left_));
}

void RecordReader::advance(std::size_t count, Receiver& receiver) {
  if (fragment_left_ > 0) {
    fragment_left_ -= count;
    target_ = target_.subspan(count);
  } else {
    advance_marker(count);
  }
  if (fragment_left_ == 0 && last_fragment_) {
    finish_record(receiver);
  } else if (fragment_left_ > 0 && target_.empty()) {
    next_part(receiver);
  }
}

void RecordReader::advance_marker(std::size_t count) {
  marker_size_ += count;
  if (marker_size_ == marker_.size()) {
    const std::uint32_t marker = XdrReader(marker_).u32();
    marker_size_ = 0;
    last_fragment_ = (marker & last_fragment_bit) != 0;
    fragment_left_ = marker & ~last_fragment_bit;
  }
}

void RecordReader::feed(std::span<const std::byte> bytes, Receiver& receiver) {
  while (!bytes.empty()) {
    const auto space = wanted();
    const std::size_t count = std::min(space.size(), bytes.size());
    std::memcpy(space.data(), bytes.data(), count);
    bytes = bytes.subspan(count);
    advance(count, receiver);
  }
}

void RecordReader::start_record() {
  last_fragment_ = false;
  part_ = Part::start;
  target_ = std::span(message_).first(start_size);
  placed_ = 0;
}

// The record goes on beyond the part that has just been filled.
void RecordReader::next_part(Receiver& receiver) {
  if (part_ == Part::start) {
    if (!divert_data(receiver.call_for(XdrReader(message_).u32()))) {
      part_ = Part::whole;
      target_ = std::span(message_).subspan(start_size);
    }
  } else if (part_ == Part::data && padded(placed_) > placed_) {
    part_ = Part::padding;
    target_ = std::span(padding_).first(padded(placed_) - placed_);
  } else {
    throw_bad_reply("a reply longer than its call allows");
  }
}

bool RecordReader::divert_data(const Call& call) {
  if (call.bulk.sink.empty()) {
    return false;
  }
  XdrReader in({message_.data(), start_size});
  read_reply_header(in, call.xid);
  const std::uint32_t length = call.bulk.skip_to_data(in) ? in.u32() : 0;
  if (length > call.bulk.sink.size()) {
    throw_bad_reply("more data than was asked for");
  }
  const auto begun = in.rest();
  if (length <= begun.size()) {
    return false;
  }
  std::memcpy(call.bulk.sink.data(), begun.data(), begun.size());
  part_ = Part::data;
  target_ = call.bulk.sink.first(length).subspan(begun.size());
  head_size_ = start_size - begun.size();
  placed_ = length;
  return true;
}

void RecordReader::finish_record(Receiver& receiver) {
  if (part_ == Part::data && !target_.empty()) {
    throw_bad_reply("less data than it announced");
  }
  const auto message =
      std::span(message_).first(placed_ > 0 ? head_size_ : static_cast<std::size_t>(target_.data() - message_.data()));
  receiver.deliver(receiver.call_for(XdrReader(message).u32()), message, placed_);
  start_record();
}

}  // namespace nfsordma::rpc
