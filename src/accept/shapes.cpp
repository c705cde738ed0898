#include <dirent.h>
#include <fcntl.h>

#include <numeric>
#include <set>

#include <fmt/format.h>

#include "accept/check.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"

// What decides a message's shape is in RFC 8166, section 3.5, and in rpcrdma_marshal_req of Linux. The limits move with
// the device, the version and the credential, so the checks sweep sizes and let the counters say what was reached.
// A check makes all of its calls whatever the counters show, because its run over TCP decides whether RDMA is at fault.
namespace nfsordma::accept {
namespace {

using Counts = counters::ConnectionCounters;
using engine::Op;

std::vector<std::size_t> lengths_from(std::size_t first, std::size_t last) {
  std::vector<std::size_t> lengths(last - first + 1);
  std::iota(lengths.begin(), lengths.end(), first);
  return lengths;
}

std::uint64_t bytes_in(const Pieces& pieces) {
  return std::accumulate(pieces.begin(), pieces.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const Piece& each) { return sum + each.length; });
}

// Each is compared through the other client.
const Wire& write_here(Site& at, const Pieces& pieces, const char* suffix = "") {
  const Wire& wire = at.proof(at.here.transfer(Op::write, at.file + suffix, pieces));
  at.peer.check(at.file + suffix, {{0, pieces.back().offset + pieces.back().length}});
  return wire;
}

const Wire& read_here(Site& at, const Pieces& pieces, const char* suffix = "") {
  at.peer.write(at.file + suffix + "-read", {{0, pieces.back().offset + pieces.back().length}});
  return at.proof(at.here.transfer(Op::read, at.file + suffix + "-read", pieces));
}

bool is_inline(const Wire& wire) {
  return wire.calls().calls > 0 && wire.rise(&Counts::read_segments) == 0 && wire.rise(&Counts::bytes_placed) == 0;
}

// Whether the server fetched what was written, or placed what was read.
bool has_fetched(const Site& at, const Wire& wire) {
  return wire.rise(&Counts::read_segments) > 0 && (wire.rise(&Counts::long_calls) > 0) == at.is_wrapped();
}

std::uint64_t offered_segments(const Site& at, const Wire& wire) {
  return wire.rise(at.is_wrapped() ? &Counts::reply_segments : &Counts::write_segments);
}

bool has_placed(const Site& at, const Wire& wire, std::uint64_t bytes) {
  return offered_segments(at, wire) > 0 && wire.rise(&Counts::bytes_placed) >= bytes;
}

const char* fetched_as(const Site& at) { return at.is_wrapped() ? "long calls" : "Read chunks"; }
const char* placed_as(const Site& at) { return at.is_wrapped() ? "Reply chunks" : "Write chunks"; }

CheckResult no_chunk(const Site& at) {
  return not_provoked(fmt::format("The counters do not show those chunks, with rsize={} and wsize={}.",
                                  at.options.value("rsize").value_or(""), at.options.value("wsize").value_or("")));
}

// The error, if it may stand for one of the file system's own limits. Any other is thrown.
std::optional<Error> refusal_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (!contains(std::array{ENAMETOOLONG, E2BIG, ERANGE, ENOSPC, EFBIG, EOPNOTSUPP, EINVAL, EPERM, EACCES},
                  error.code())) {
      throw;
    }
    return error;
  }
}

// Nothing if the call is beyond a limit. A server that has decoded it wrongly refuses it too, but takes it from the
// second client. The other refusals can come from this mount's options, or from the sizes of its session.
std::optional<Wire> try_here(Site& at, const std::function<void(Files&)>& call) {
  std::optional<Wire> wire;
  const auto refusal = refusal_of([&] { wire = at.here.measure([&] { call(at.here); }); });
  if (refusal && contains(std::array{ENAMETOOLONG, EINVAL, EPERM, EACCES}, refusal->code()) &&
      !refusal_of([&] { call(at.peer); })) {
    throw check_failed(fmt::format("{}, although the second client can", refusal->what()));
  }
  return wire;
}

std::string link_text(std::size_t length) {
  std::string text;
  while (text.size() < length) {
    text += fmt::format("{:016x}/", scramble(text.size()));
  }
  return text.substr(0, length - 1) + "x";
}

void require_link(Files& reader, const std::string& name, const std::string& to) {
  if (reader.read_link(name) != to) {
    throw damaged(fmt::format("a symbolic link of {} bytes came back changed", to.size()));
  }
}

// Nothing if the file system takes none so long. XFS stops at 1 KiB.
std::optional<Wire> make_long_link(Site& at) {
  const std::string to = link_text(4001);
  auto wire = try_here(at, [&](Files& files) { files.link(at.file + "-link", to); });
  if (wire) {
    require_link(at.peer, at.file + "-link", to);
  }
  return wire;
}

CheckResult check_inline(Site& at) {
  // Even a server that states no limit takes 1,024 bytes inline.
  const Pieces small =
      laid_end_to_end({1, 2, 3, 4, 5, 7, 63, 101, 255, 257, 301, 333, 399, 400, 401, 402, 403, 404, 405, 406});
  const bool is_written_inline = is_inline(write_here(at, small));
  const bool is_proved = is_inline(read_here(at, small)) && is_written_inline;
  const Pieces larger = laid_end_to_end({511, 513, 1201, 1999, 2047, 2049, 2501, 2998, 2999, 3000});
  write_here(at, larger, "-larger");
  read_here(at, larger, "-larger");
  return is_proved
             ? passed(
                   "Writes and reads of 1 to 3,000 bytes at odd offsets are intact, and the small ones used no chunk.")
             : not_provoked("Even a few bytes travelled in chunks.");
}

CheckResult check_inline_limit(Site& at) {
  std::vector<std::size_t> lengths = lengths_from(700, 1100);
  append(lengths, lengths_from(3300, 4200));
  const Pieces pieces = laid_end_to_end(lengths);
  write_here(at, pieces);
  read_here(at, pieces);
  const auto again = [&](Op op, const Piece& piece) -> const Wire& {
    return at.proof(at.here.transfer(op, at.file, {piece}));
  };
  const std::array as_expected{is_inline(again(Op::write, pieces.front())), is_inline(again(Op::read, pieces.front())),
                               has_fetched(at, again(Op::write, pieces.back())),
                               has_placed(at, again(Op::read, pieces.back()), 1)};
  return !contains(as_expected, false)
             ? passed("Every length from 700 to 1,100 and from 3,300 to 4,200 is intact. Chunks begin within that.")
             : not_provoked("The data is intact, but the inline limit does not lie between 700 and 4,200 bytes.");
}

Pieces large_pieces() { return {{0, 8_KiB}, {8_KiB, 64_KiB}, {72_KiB, 256_KiB}, {328_KiB, 1_MiB}}; }

CheckResult check_read_chunk(Site& at) {
  const bool is_fetched = has_fetched(at, write_here(at, large_pieces()));
  const auto link = make_long_link(at);
  if (!is_fetched) {
    return no_chunk(at);
  }
  const bool has_link = link && link->rise(&Counts::read_segments) > 0;
  return passed(fmt::format("Writes of 8 KiB to 1 MiB{} went in {}, and are intact.",
                            has_link ? " and a link of 4,001 bytes" : "", fetched_as(at)));
}

// GETATTR follows the data of a buffered write, unless the client holds a delegation. A link's attributes always
// follow.
CheckResult check_chunk_with_tail(Site& at) {
  bool is_provoked = true;
  const Wire whole = at.here.measure([&] {
    for (const std::size_t length : lengths_from(4093, 4095)) {
      const std::string name = fmt::format("{}-{}", at.file, length);
      const Wire& wire = at.proof(at.here.measure([&] { at.here.write_buffered(name, {0, length}); }));
      if (wire.calls("WRITE").errors > 0) {
        throw damaged(fmt::format("a buffered write of {} bytes got an error, which the client hid", length));
      }
      is_provoked = is_provoked && wire.rise(&Counts::read_segments) > 0;
      at.peer.check(name, {{0, length}});
    }
  });
  const auto link = make_long_link(at);
  if (at.is_wrapped()) {
    return not_provoked(
        "The data is intact. But with integrity or privacy a call is one chunk, with nothing after it.");
  }
  if ((link && at.proof(*link).rise(&Counts::read_segments) > 0) ||
      (is_provoked && whole.calls("DELEGRETURN").calls == 0)) {
    return passed("Writes of odd length with another operation after their data are intact.");
  }
  return not_provoked("The file system takes no long symbolic link, and the writes had a delegation or no chunk.");
}

CheckResult check_write_chunk(Site& at) {
  const Pieces pieces = large_pieces();
  return has_placed(at, read_here(at, pieces), bytes_in(pieces))
             ? passed(fmt::format("Reads of 8 KiB to 1 MiB came in {}, and are intact.", placed_as(at)))
             : no_chunk(at);
}

CheckResult check_short_chunk(Site& at) {
  constexpr std::uint64_t size = 20'001;
  at.peer.write(at.file, {{0, size}});
  bool is_provoked = true;
  for (const Piece& piece : {Piece{0, 64_KiB}, Piece{size - 1, 16_KiB}, Piece{1_MiB, 16_KiB}}) {
    const Wire& wire = at.proof(at.here.transfer(Op::read, at.file, {piece}, 0, size));
    is_provoked = is_provoked && offered_segments(at, wire) > 0 &&
                  wire.rise(&Counts::bytes_in_chunks) > wire.rise(&Counts::bytes_placed);
  }
  return is_provoked
             ? passed("Reads across the end of a file and beyond it left their chunks short or unused, and are right.")
             : no_chunk(at);
}

CheckResult check_padding(Site& at) {
  const Pieces pieces = laid_end_to_end({8189, 8190, 8191, 8193, 8194, 8195, 65'533, 65'538, 131'075});
  const bool is_fetched = has_fetched(at, write_here(at, pieces));
  return has_placed(at, read_here(at, pieces), bytes_in(pieces) - 4_KiB) && is_fetched
             ? passed("Chunks of 4n+1, 4n+2 and 4n+3 bytes are intact, and so is the memory around them.")
             : no_chunk(at);
}

CheckResult check_many_segments(Site& at) {
  const Pieces pieces{{0, 1_MiB, 1028}};
  const Wire& written = write_here(at, pieces);
  const Wire& read = read_here(at, pieces);
  const std::uint64_t segments = written.rise(&Counts::read_segments);
  const std::uint64_t calls = written.calls("WRITE").calls;
  if (segments <= calls || offered_segments(at, read) <= read.calls("READ").calls) {
    return not_provoked(
        "1 MiB from an unaligned buffer is intact, but this device takes each call's data in one segment.");
  }
  return passed(fmt::format("1 MiB from an unaligned buffer took {} segments in {}, and is intact both ways.", segments,
                            count_of(calls, "call")));
}

std::multiset<std::string> listed_names(const LocalFiles& files) {
  const Handle<DIR, ::closedir> directory(
      non_null(::fdopendir(check(::dup(files.open(".", O_RDONLY).get()), "list the directory")), "list the directory"));
  std::multiset<std::string> found;
  errno = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this function's own.
  for (const dirent* entry = nullptr; (entry = ::readdir(directory.get())) != nullptr; errno = 0) {
    if (std::string_view(entry->d_name).starts_with("listed-")) {
      found.insert(entry->d_name);
    }
  }
  check_code(errno, "list the directory");
  return found;
}

CheckResult check_reply_chunk(Site& at) {
  at.peer.make_names();
  const auto made = long_names();
  std::multiset<std::string> found;
  const Wire& wire = at.proof(at.here.measure([&] { found = listed_names(at.here); }));
  if (found != std::multiset(made.begin(), made.end())) {
    throw damaged(fmt::format("a listing of {} long names has {}, or other ones", made.size(), found.size()));
  }
  for (const std::size_t length : {1U, 1001U, 4001U}) {
    const std::string name = fmt::format("{}-{}", at.file, length);
    if (!refusal_of([&] { at.peer.link(name, link_text(length)); })) {
      require_link(at.here, name, link_text(length));
    }
  }
  if (wire.rise(&Counts::reply_segments) == 0 || wire.rise(&Counts::bytes_placed) < made.size() * 200) {
    return not_provoked("The listing is right, but did not come in Reply chunks.");
  }
  return passed(fmt::format("A listing of {} long names came in Reply chunks. It is right, and so are symbolic links.",
                            made.size()));
}

struct Attribute {
  std::string what;
  std::string key;
  Bytes value;
  std::vector<Bytes> parts;  // A server may rewrite an ACL, but must keep these. With none it must keep the whole.
};

constexpr std::uint32_t first_user = 700'000;

void add_number(Bytes& bytes, std::uint32_t number, std::size_t size, bool is_big_endian) {
  for (std::size_t index = 0; index < size; ++index) {
    bytes.push_back(static_cast<std::uint8_t>(number >> (8 * (is_big_endian ? size - 1 - index : index))));
  }
}

// See include/uapi/linux/posix_acl_xattr.h. On NFSv3, Linux 6.1 answers one that exceeds a page with EIO, over TCP too.
Attribute posix_acl() {
  constexpr std::uint32_t acl_users = 326;
  Attribute acl{"An ACL of 330 entries", "system.posix_acl_access", {2, 0, 0, 0}};
  const auto add = [&](std::uint32_t tag, std::uint32_t permissions, std::uint32_t id) {
    add_number(acl.value, permissions << 16U | tag, 4, false);
    add_number(acl.value, id, 4, false);
  };
  add(0x01, 6, UINT32_MAX);
  for (std::uint32_t user = first_user; user < first_user + acl_users; ++user) {
    add(0x02, 4, user);
  }
  add(0x04, 0, UINT32_MAX);
  add(0x10, 4, UINT32_MAX);
  add(0x20, 0, UINT32_MAX);
  return acl;
}

// RFC 8881, section 6.2.1. Each entry allows something, and each name has six letters.
Attribute nfs4_acl() {
  constexpr std::uint32_t acl_users = 399;
  Attribute acl{"An ACL of 400 entries", "system.nfs4_acl"};
  const auto add = [&](std::uint32_t mask, const std::string& who) {
    for (const std::uint32_t word : {0U, 0U, mask, 6U}) {
      add_number(acl.value, word, 4, true);
    }
    append(acl.value, acl.parts.emplace_back(who.begin(), who.end()));
    append(acl.value, {0, 0});
  };
  add_number(acl.value, acl_users + 1, 4, true);
  add(0x1601bf, "OWNER@");
  for (std::uint32_t user = first_user; user < first_user + acl_users; ++user) {
    add(0x120089, std::to_string(user));
  }
  return acl;
}

Attribute user_attribute(std::size_t size) {
  Attribute attribute{"An extended attribute of " + format_bytes(size), "user.nfsordma", Bytes(size)};
  fill_with_noise(std::as_writable_bytes(std::span(attribute.value)), size);
  return attribute;
}

void require_attribute(Files& reader, const std::string& name, const Attribute& attribute) {
  const Bytes value = reader.attribute(name, attribute.key);
  const auto is_kept = [&](const Bytes& part) {
    return std::search(value.begin(), value.end(), part.begin(), part.end()) != value.end();
  };
  if (attribute.parts.empty() ? value != attribute.value : !all_of(attribute.parts, is_kept)) {
    throw damaged(fmt::format("{} of {} bytes came back changed", attribute.key, attribute.value.size()));
  }
}

// The other client sets each too, since this one would read its own from the cache.
CheckResult check_long_call(Site& at) {
  if (at.is_wrapped()) {
    return has_fetched(at, write_here(at, {{0, 64_KiB}}))
               ? passed("A write of 64 KiB went as a long call, and is intact.")
               : no_chunk(at);
  }
  std::vector<Attribute> attributes{at.version() == "3" ? posix_acl() : nfs4_acl()};
  if (at.version() >= "4.2") {
    append(attributes, {user_attribute(5), user_attribute(8_KiB + 1), user_attribute(60_KiB)});
  }
  std::string longest;
  for (const Attribute& attribute : attributes) {
    const std::string name = fmt::format("{}-{}", at.file, attribute.value.size());
    const auto wire = try_here(at, [&](Files& files) { files.set_attribute(name, attribute.key, attribute.value); });
    if (!wire) {
      continue;
    }
    require_attribute(at.peer, name, attribute);
    at.peer.set_attribute(name + "-read", attribute.key, attribute.value);
    require_attribute(at.here, name + "-read", attribute);
    if (attribute.key.starts_with("user.")) {
      const Bytes keys = at.here.attribute(name + "-read", "");
      if (!mentions(std::string(keys.begin(), keys.end()), {attribute.key})) {
        throw damaged("the list of a file's attributes lacks " + attribute.key);
      }
    }
    longest = at.proof(*wire).rise(&Counts::long_calls) > 0 ? attribute.what : longest;
  }
  return longest.empty()
             ? not_provoked(
                   "The file system, or the mount, takes neither an ACL of hundreds of entries nor an extended "
                   "attribute of 8 KiB.")
             : passed(longest + " went as a long call, and is intact.");
}

// No counter shows a callback. But without one, the server keeps the writer waiting until the lease runs out.
CheckResult check_backchannel(Site& at) {
  constexpr Duration prompt = 8s;  // The writer is told to wait, and tries again after ever longer pauses.
  const Piece piece{0, 4_KiB};
  for (const char* suffix : {"-1", "-2", "-3"}) {
    const std::string name = at.file + suffix;
    // A client that has just written to the file may hand the delegation back unasked.
    at.here.open(name, O_RDONLY | O_CREAT);
    const Fd held = at.here.open(name, O_RDONLY);
    const Clock::time_point start = Clock::now();
    const Wire wire = at.here.measure([&] {
      at.peer.write(name, {piece}, 1);
      pause_for(50ms);  // For the reply to DELEGRETURN.
    });
    const Duration waited = Clock::now() - start;
    if (waited > prompt) {
      throw check_failed(
          fmt::format("a second client's write waited {} for this one to give up the file", format_duration(waited)));
    }
    at.here.check_buffered(name, piece, 1);
    if (wire.calls("DELEGRETURN").calls > 0) {
      return passed(fmt::format("The server recalled a delegation, and the second client's write took {}.",
                                format_duration(waited)));
    }
  }
  return not_provoked("The server recalled no delegation. It may grant none, or take both mounts for one client.");
}

// A fast path drains small requests as quickly as they are made. TCP takes every size, so none that RDMA took is
// missing.
CheckResult check_credits(Site& at) {
  constexpr unsigned depth = 384;
  at.peer.write(at.file, {{0, 1_MiB}});
  for (const std::size_t length : {4_KiB, 32_KiB, 256_KiB}) {
    Pieces pieces;
    for (std::size_t index = 0; index < depth; ++index) {
      pieces.push_back({index * 4_KiB % 512_KiB, length});
    }
    const counters::OperationCounters calls = at.here.transfer(Op::read, at.file, pieces, 0, UINT64_MAX, depth).calls();
    if (at.options.protocol() == "rdma" && calls.queue_ms > calls.round_trip_ms / 2 + 1) {
      return passed(fmt::format(
          "With {} reads at once, each waited {} for a credit or a slot. None failed.", depth,
          format_duration(std::chrono::microseconds(1000 * calls.queue_ms / std::max<std::uint64_t>(calls.calls, 1)))));
    }
  }
  return not_provoked(fmt::format("{} reads at once are intact, but hardly waited in the client.", depth));
}

}  // namespace

std::vector<Check> shape_checks() {
  return {{"shape.inline", "3", check_inline},
          {"shape.inline-limit", "3", check_inline_limit},
          {"shape.read-chunk", "3", check_read_chunk},
          {"shape.read-chunk-tail", "4.0", check_chunk_with_tail},
          {"shape.write-chunk", "3", check_write_chunk},
          {"shape.short-write-chunk", "3", check_short_chunk},
          {"shape.padding", "3", check_padding},
          {"shape.many-segments", "3", check_many_segments},
          {"shape.reply-chunk", "3", check_reply_chunk},
          {"shape.long-call", "3", check_long_call},
          {"shape.backchannel", "4.1", check_backchannel},
          {"shape.credits", "3", check_credits}};
}

}  // namespace nfsordma::accept
