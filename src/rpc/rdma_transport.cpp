#include <algorithm>
#include <vector>

#include "base/memory.h"
#include "rpc/rdma_header.h"
#include "rpc/transport.h"
#include "verbs/connection.h"

namespace nfsordma::rpc {
namespace {

// Linux's default in both directions.
constexpr std::uint32_t inline_size = 4096;

// No server grants more by default.
constexpr unsigned most_credits = 256;

// A READ or WRITE call with its chunk is about this long.
constexpr unsigned doorbell_data = 384;

// A reply shows that its call was sent. A completion is needed only to free the send queue's entries.
constexpr unsigned sends_per_signal = 32;

// All that comes before the data in a READ reply, with a verifier and attributes.
constexpr std::size_t reply_allowance = 640;

static_assert(longest_rdma_header + longest_head <= InlineSizes{}.call);

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// The server can reach the caller's buffers and the Reply chunk, and nothing else.
class RdmaTransport final : public RpcTransport {
 public:
  RdmaTransport(const Address& server, unsigned slots, const Deadline& deadline)
      : credits_wanted_(std::min(slots, most_credits)),
        messages_(std::size_t{slots + credits_wanted_} * inline_size),
        reply_chunk_(longest_reply + 4),
        sends_(slots),
        receives_(credits_wanted_),
        completions_(credits_wanted_),
        connection_(verbs::Endpoint::toward(server, deadline), {send_queue_size(), credits_wanted_, doorbell_data},
                    verbs::Waiting::events),
        messages_key_(connection_.register_memory(messages_.bytes(), IBV_ACCESS_LOCAL_WRITE).lkey),
        reply_key_(
            connection_.register_memory(reply_chunk_.bytes(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE).rkey) {
    for (std::size_t index = 0; index < receives_.size(); ++index) {
      auto& [request, sge] = receives_[index];
      sge = {address_of(buffer(slots + index).data()), inline_size, messages_key_};
      request = {.wr_id = index, .next = unposted_receives_, .sg_list = &sge, .num_sge = 1};
      unposted_receives_ = &request;
    }
    flush();
    // The server reads from us, and we never from it.
    sizes_ = agree_inline_sizes(inline_size,
                                connection_.connect(offer_inline_size(inline_size), verbs::Reads::incoming, deadline));
  }

  void expose(std::span<std::byte> buffers) override {
    exposed_key_ =
        connection_.register_memory(buffers, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
            .rkey;
  }

  bool has_room() const override { return calls_in_flight_ < credits_ && sends_in_queue_ < send_queue_size(); }

  void queue(const Call& call) override {
    const RdmaCall header = header_for(call);
    XdrWriter out(buffer(call.slot));
    write_rdma_call(out, header);
    out.raw(call.head);
    if (header.chunk != Chunk::read) {
      out.raw(call.bulk.payload);
    }

    const auto length = static_cast<std::uint32_t>(out.written().size());
    auto& [request, sge] = sends_[call.slot];
    sge = {address_of(out.written().data()), length, messages_key_};
    request.next = nullptr;
    request.sg_list = &sge;
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND;
    request.send_flags = length <= connection_.inline_limit() ? unsigned{IBV_SEND_INLINE} : 0;
    if (++sends_made_ % sends_per_signal == 0) {
      request.send_flags |= IBV_SEND_SIGNALED;
    }
    *std::exchange(end_of_unposted_sends_, &request.next) = &request;
    ++calls_in_flight_;
    ++sends_in_queue_;
  }

  void flush() override {
    // Before the sends: a reply can arrive at once, and the server does not try a second time.
    if (unposted_receives_ != nullptr) {
      connection_.post(*std::exchange(unposted_receives_, nullptr));
    }
    if (unposted_sends_ != nullptr) {
      end_of_unposted_sends_ = &unposted_sends_;
      connection_.post(*std::exchange(unposted_sends_, nullptr));
    }
  }

  bool receive(Receiver& receiver) override {
    const auto ready = connection_.poll(completions_);
    for (const ibv_wc& completion : ready) {
      if (completion.opcode == IBV_WC_SEND) {
        sends_in_queue_ -= sends_per_signal;
        continue;
      }
      take_reply(buffer(sends_.size() + completion.wr_id).first(completion.byte_len), receiver);
      ibv_recv_wr& request = receives_[completion.wr_id].first;
      request.next = std::exchange(unposted_receives_, &request);
    }
    return !ready.empty();
  }

  bool spins() const override { return !connection_.is_software(); }
  bool prepare_to_sleep(PollFds fds) override { return connection_.prepare_to_sleep(fds); }
  void wake(PollFds fds) override { connection_.wake(fds); }

 private:
  // Beyond the calls in flight, it holds answered ones whose entries await the next signalled completion.
  unsigned send_queue_size() const { return credits_wanted_ + 2 * sends_per_signal; }

  // One for each slot's call, then one for each receive.
  std::span<std::byte> buffer(std::size_t index) const {
    return messages_.bytes().subspan(index * inline_size, inline_size);
  }

  Chunk chunk_for(const Call& call) const {
    if (call.bulk.long_reply) {
      return Chunk::reply;
    }
    if (!call.bulk.sink.empty()) {
      const std::size_t reply_size = bare_rdma_header + reply_allowance + padded(call.bulk.sink.size());
      return reply_size <= sizes_.reply ? Chunk::none : Chunk::write;
    }
    const std::size_t call_size = bare_rdma_header + call.head.size() + padded(call.bulk.payload.size());
    return call_size <= sizes_.call ? Chunk::none : Chunk::read;
  }

  // Neither kind of data chunk includes the XDR padding (RFC 8166, sections 3.4.5.2 and 3.4.6.2).
  RdmaCall header_for(const Call& call) const {
    RdmaCall header{.xid = call.xid,
                    .credits = credits_wanted_,
                    .chunk = chunk_for(call),
                    .position = static_cast<std::uint32_t>(call.head.size())};
    if (header.chunk == Chunk::reply) {
      header.segment = {reply_key_, longest_reply, address_of(reply_chunk_.bytes().data())};
    } else if (header.chunk != Chunk::none) {
      const std::span<const std::byte> data = header.chunk == Chunk::read ? call.bulk.payload : call.bulk.sink;
      header.segment = {exposed_key_, static_cast<std::uint32_t>(data.size()), address_of(data.data())};
      // Older servers write the padding all the same, so it gets a place of its own.
      header.padding = {reply_key_, data.size() % 4 == 0 ? 0U : 4U, address_of(&reply_chunk_.bytes()[longest_reply])};
    }
    return header;
  }

  void take_reply(std::span<const std::byte> received, Receiver& receiver) {
    XdrReader in(received);
    const RdmaReply header = read_rdma_reply(in);
    const Call& call = receiver.call_for(header.xid);
    const Chunk offered = chunk_for(call);
    const std::size_t write_room = offered == Chunk::write ? call.bulk.sink.size() : 0;
    const std::size_t reply_room = offered == Chunk::reply ? longest_reply : 0;
    if (header.written > write_room || header.in_reply_chunk.value_or(0) > reply_room) {
      throw_bad_reply("a length beyond the chunk that we offered");
    }
    --calls_in_flight_;
    credits_ = std::min(header.credits, credits_wanted_);
    receiver.deliver(call, header.in_reply_chunk ? reply_chunk_.bytes().first(*header.in_reply_chunk) : in.rest(),
                     header.written);
  }

  unsigned credits_wanted_;
  unsigned credits_ = 1;  // Until the first reply grants more (RFC 8166, section 3.3.3).
  unsigned calls_in_flight_ = 0;
  unsigned sends_in_queue_ = 0;
  unsigned sends_made_ = 0;
  InlineSizes sizes_;
  PageBuffer messages_;
  PageBuffer reply_chunk_;
  std::vector<std::pair<ibv_send_wr, ibv_sge>> sends_;
  std::vector<std::pair<ibv_recv_wr, ibv_sge>> receives_;
  std::vector<ibv_wc> completions_;
  ibv_send_wr* unposted_sends_ = nullptr;
  ibv_send_wr** end_of_unposted_sends_ = &unposted_sends_;
  ibv_recv_wr* unposted_receives_ = nullptr;
  verbs::Connection connection_;
  std::uint32_t messages_key_;
  std::uint32_t reply_key_;
  std::uint32_t exposed_key_ = 0;
};

}  // namespace

std::unique_ptr<RpcTransport> open_rdma_transport(const Address& server, unsigned slots, const Deadline& deadline) {
  return std::make_unique<RdmaTransport>(server, slots, deadline);
}

}  // namespace nfsordma::rpc
