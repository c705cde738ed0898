#include "nfs/scripted_server.h"
#include "nfs/v4_session.h"

namespace nfsordma::nfs {
namespace {

constexpr std::array<std::byte, 16> identifier{};  // Of every session, and of every open file.
constexpr std::uint32_t slots = 160;

// The arguments of these are left unread, so each ends its COMPOUND. The client asks only two sets of attributes.
void answer_last(Op op, rpc::XdrReader& in, rpc::XdrWriter& out, bool is_file) {
  if (op == Op::exchange_id) {
    out.u64(1).u32(1);
  } else if (op == Op::create_session) {
    out.raw(identifier).u64(0).u32(0).u32(1_MiB).u32(1_MiB).u32(0).u32(8).u32(slots);
  } else if (op == Op::open) {
    write_op(out.raw(identifier).raw(std::array<std::byte, 32>{}), Op::getfh).u32(0).opaque(ScriptedServer::handle);
  } else if (op == Op::getattr && (in.u64() & 2U) != 0) {
    out.u32(1).u32(2).u32(4).u32(is_file ? regular_type : directory_type);
  } else if (op == Op::getattr) {
    const std::uint64_t size = ScriptedServer::promised_size;
    out.u32(1).u32(0xc000'0400).u32(20).u32(90).u64(size).u64(size);  // The lease, and the largest READ and WRITE.
  }
}

}  // namespace

std::uint32_t ScriptedServer::answer_compound(rpc::XdrReader& in, rpc::XdrWriter& out) {
  in.skip(8);  // The tag and the minor version.
  const std::uint32_t operations = in.u32();
  if (habits_.compound_status != 0) {
    out.u32(habits_.compound_status).u32(0).u32(0);
    return 0;
  }
  out.u32(0).u32(0).u32(operations);
  bool is_file = false;
  for (std::uint32_t left = operations; left > 0; --left) {
    const auto op = static_cast<Op>(in.u32());
    write_op(out, op).u32(0);
    if (op == Op::sequence) {
      out.raw(in.raw(24)).u32(slots - 1).u32(slots - 1).u32(0);
      in.skip(8);
    } else if (op == Op::putfh || op == Op::lookup) {
      is_file = in.opaque().size() == std::string_view("file").size();
    } else if (op == Op::getfh) {
      out.opaque(handle);
    } else if (op == Op::read) {
      in.skip(identifier.size());
      const std::uint64_t offset = in.u64();
      const auto data = read(offset, in.u32());
      out.u32(offset + data.size() >= file_.size() ? 1 : 0).opaque(data);
      return static_cast<std::uint32_t>(data.size());
    } else if (op == Op::write) {
      in.skip(identifier.size());
      const std::uint64_t offset = in.u64();
      const std::uint32_t stable = in.u32();
      const auto data = in.opaque();
      write(offset, data);
      out.u32(static_cast<std::uint32_t>(data.size())).u32(stable).u64(verifier());
    } else if (op == Op::commit) {
      out.u64(verifier());
    } else if (op != Op::putrootfh) {
      answer_last(op, in, out, is_file);
      break;
    }
  }
  return 0;
}

}  // namespace nfsordma::nfs
