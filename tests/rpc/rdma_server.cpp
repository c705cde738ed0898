#include "rpc/rdma_server.h"

#include <algorithm>

namespace nfsordma::rpc {
namespace {

constexpr std::size_t outgoing_size = 128_KiB;

Segment parse_segment(XdrReader& in) { return {in.u32(), in.u32(), in.u64()}; }

std::vector<Segment> parse_chunk(XdrReader& in) {
  std::vector<Segment> chunk(in.u32());
  std::generate(chunk.begin(), chunk.end(), [&] { return parse_segment(in); });
  return chunk;
}

// RFC 8166, section 4.2, and then RFC 5531, section 9.
ArrivedCall parse_call(XdrReader in) {
  ArrivedCall call{.xid = in.u32()};
  const std::uint32_t version = in.u32();
  call.credits = in.u32();
  const std::uint32_t type = in.u32();
  while (in.boolean()) {
    call.position = in.u32();
    call.read_chunk.push_back(parse_segment(in));
  }
  while (in.boolean()) {
    call.write_chunk = parse_chunk(in);
  }
  if (in.boolean()) {
    call.reply_chunk = parse_chunk(in);
  }
  call.message_size = in.rest().size();
  if (version != 1 || type != 0 || in.u32() != call.xid) {
    throw check_failed("the client sent a malformed call");
  }
  in.skip(24);  // Up to the credentials' body.
  in.opaque();
  in.u32();
  in.opaque();
  call.arguments.assign(in.rest().begin(), in.rest().end());
  return call;
}

void return_chunk(XdrWriter& out, const std::vector<Segment>& chunk) {
  out.u32(1).u32(static_cast<std::uint32_t>(chunk.size()));
  for (const Segment& segment : chunk) {
    out.u32(segment.key).u32(segment.length).u64(segment.address);
  }
}

std::vector<std::byte> accepted_reply(std::uint32_t xid, std::span<const std::byte> results) {
  std::vector<std::byte> message(24 + padded(results.size()));
  XdrWriter(message).u32(xid).u32(1).u32(0).u32(0).u32(0).u32(0).raw(results);
  return message;
}

}  // namespace

RdmaServer::RdmaServer(verbs::Endpoint request, const Options& options)
    : inline_size_(options.inline_size.value_or(1_KiB)),
      memory_(outgoing_size + options.receives * inline_size_),
      connection_(std::move(request), {.receives = options.receives}, verbs::Waiting::events),
      key_(connection_.register_memory(memory_.bytes(), IBV_ACCESS_LOCAL_WRITE).lkey) {
  for (unsigned index = 0; index < options.receives; ++index) {
    post_receive(index);
  }
  // Not Connection::accept, which sends no private data.
  const auto announced = offer_inline_size(static_cast<std::uint32_t>(inline_size_));
  rdma_conn_param offer{.private_data = announced.data(),
                        .private_data_len = static_cast<std::uint8_t>(options.inline_size ? announced.size() : 0),
                        .initiator_depth = connection_.endpoint().request().initiator_depth};
  check(::rdma_accept(connection_.endpoint().id(), &offer), "accept the client");
}

ArrivedCall RdmaServer::next_call() {
  while (arrivals_.empty()) {
    take_completion();
  }
  const ibv_wc arrival = arrivals_.front();
  arrivals_.pop_front();
  ArrivedCall call = parse_call(XdrReader(receive_buffer(arrival.wr_id).first(arrival.byte_len)));
  post_receive(arrival.wr_id);
  return call;
}

std::vector<std::byte> RdmaServer::read(const Segment& segment) {
  carry_out(IBV_WR_RDMA_READ, segment.length, segment);
  return {outgoing().begin(), outgoing().begin() + segment.length};
}

void RdmaServer::write(const Segment& segment, std::span<const std::byte> data) {
  XdrWriter(outgoing()).raw(data);
  carry_out(IBV_WR_RDMA_WRITE, data.size(), segment);
}

void RdmaServer::reply(const ArrivedCall& call, std::span<const std::byte> results, std::uint32_t credits) {
  const auto message = accepted_reply(call.xid, results);
  const bool is_long = !call.reply_chunk.empty();
  if (is_long) {
    write(call.reply_chunk.front(), message);
  }
  XdrWriter out(outgoing());
  out.u32(call.xid).u32(1).u32(credits).u32(is_long ? 1 : 0).u32(0);
  if (!call.write_chunk.empty()) {
    return_chunk(out, call.write_chunk);
  }
  out.u32(0);
  if (is_long) {
    Segment used = call.reply_chunk.front();
    used.length = static_cast<std::uint32_t>(message.size());
    return_chunk(out, {used});
  } else {
    out.u32(0).raw(message);
  }
  carry_out(IBV_WR_SEND, out.written().size());
}

std::span<std::byte> RdmaServer::receive_buffer(std::uint64_t index) const {
  return memory_.bytes().subspan(outgoing_size + index * inline_size_, inline_size_);
}

std::span<std::byte> RdmaServer::outgoing() const { return memory_.bytes().first(outgoing_size); }

ibv_sge RdmaServer::sge_of(std::span<const std::byte> bytes) const {
  return {reinterpret_cast<std::uintptr_t>(bytes.data()), static_cast<std::uint32_t>(bytes.size()), key_};
}

void RdmaServer::post_receive(std::uint64_t index) {
  ibv_sge sge = sge_of(receive_buffer(index));
  ibv_recv_wr request{.wr_id = index, .sg_list = &sge, .num_sge = 1};
  connection_.post(request);
}

void RdmaServer::carry_out(ibv_wr_opcode opcode, std::size_t length, const Segment& segment) {
  ibv_sge sge = sge_of(outgoing().first(length));
  ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {segment.address, segment.key};
  connection_.post(request);
  for (is_sending_ = true; is_sending_;) {
    take_completion();
  }
}

// It ignores a disconnect, so that a test sees what the card makes of a request after one.
void RdmaServer::take_completion() {
  const Deadline deadline(20s);
  std::array<ibv_wc, 1> ready{};
  while (connection_.poll(ready).empty()) {
    std::array<pollfd, 2> watched{};
    if (connection_.prepare_to_sleep(watched)) {
      if (!wait_for_any(std::span(watched).first(1), deadline)) {
        throw check_failed("the server waited in vain");
      }
      connection_.wake(watched);
    }
  }
  if (ready[0].opcode == IBV_WC_RECV) {
    arrivals_.push_back(ready[0]);
  } else {
    is_sending_ = false;
  }
}

}  // namespace nfsordma::rpc
