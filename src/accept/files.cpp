#include "accept/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <numeric>

#include <fmt/format.h>

#include "base/files.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "workload/content.h"

namespace nfsordma::accept {
namespace {

using engine::Op;

// Before and after each buffer. RDMA can write past its end, as into XDR's padding.
constexpr std::size_t guard_size = 4_KiB;
constexpr std::byte guard_byte{0xa5};

// Others can write to the export, so no link on the way is followed.
Fd open_directory_of(const target::OpenTarget& opened) {
  const std::string& below = opened.target().subdirectory;
  const std::string path = opened.path();
  Fd directory = open_file(path.substr(0, path.size() - below.size()), O_RDONLY | O_DIRECTORY);
  for (const std::string_view name : split(below, '/')) {
    directory =
        Fd(check(::openat(directory.get(), std::string(name).c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                 "open", name));
  }
  return directory;
}

std::uint64_t timeouts_of(const target::OpenTarget& opened) {
  return opened.counters().value().all_operations().timeouts;
}

std::string text_of(Op op, const Piece& piece) {
  return fmt::format("{} {} at offset {}", op == Op::read ? "reading" : "writing", count_of(piece.length, "byte"),
                     piece.offset);
}

// The buffers of the requests in flight, each between its guards.
class Slots {
 public:
  Slots(const Pieces& pieces, unsigned depth) : size_(slot_size(pieces)), memory_(size_ * depth), pieces_(depth) {}

  std::span<std::byte> all() const { return memory_.bytes(); }
  const Piece& piece(std::uint32_t slot) const { return pieces_[slot]; }

  std::span<std::byte> take(std::uint32_t slot, const Piece& piece) {
    pieces_[slot] = piece;
    std::fill_n(guarded(slot).begin(), guarded(slot).size(), guard_byte);
    return buffer(slot);
  }

  std::span<std::byte> buffer(std::uint32_t slot) const {
    return guarded(slot).subspan(guard_size, pieces_[slot].length);
  }

  // The bytes of a request that has ended. Throws unless it moved all that a file of that size allows, and no other.
  std::span<std::byte> moved_by(Op op, const engine::Completion& done, std::uint64_t file_size) const {
    const Piece& piece = pieces_[done.slot];
    const auto moved = static_cast<std::size_t>(done.result);
    if (moved != std::min<std::uint64_t>(piece.length, file_size - std::min(file_size, piece.offset))) {
      throw damaged(fmt::format("{} moved {}", text_of(op, piece), count_of(moved, "byte")));
    }
    if (!has_whole_guards(done.slot)) {
      throw damaged(text_of(op, piece) + " changed memory outside its buffer");
    }
    return buffer(done.slot).first(moved);
  }

 private:
  bool has_whole_guards(std::uint32_t slot) const {
    const auto is_guard = [](std::byte each) { return each == guard_byte; };
    return all_of(guarded(slot).first(guard_size), is_guard) && all_of(guarded(slot).last(guard_size), is_guard);
  }

  static std::size_t slot_size(const Pieces& pieces) {
    std::size_t longest = 0;
    for (const Piece& piece : pieces) {
      longest = std::max(longest, piece.length + piece.misalignment);
    }
    return (longest / guard_size + 3) * guard_size;
  }

  std::span<std::byte> guarded(std::uint32_t slot) const {
    return all().subspan(slot * size_ + pieces_[slot].misalignment, pieces_[slot].length + 2 * guard_size);
  }

  std::size_t size_;
  PageBuffer memory_;
  Pieces pieces_;
};

// Starts a request in each slot, and another whenever one ends and `restarts` says so.
void keep_in_flight(engine::Engine& file, unsigned depth, const std::function<void(std::uint32_t)>& start,
                    const std::function<bool(const engine::Completion&)>& restarts) {
  for (std::uint32_t slot = 0; slot < depth; ++slot) {
    start(slot);
  }
  std::vector<engine::Completion> space(depth);
  for (std::size_t in_flight = depth; in_flight > 0; throw_if_interrupted()) {
    for (const engine::Completion& each : std::span(space).first(file.reap(space))) {
      if (restarts(each)) {
        start(each.slot);
      } else {
        --in_flight;
      }
    }
  }
}

bool try_lock_range(const Fd& file, const Piece& range) {
  struct flock lock{
      .l_type = F_WRLCK, .l_start = static_cast<off_t>(range.offset), .l_len = static_cast<off_t>(range.length)};
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) == 0) {
    return true;
  }
  if (errno != EAGAIN && errno != EACCES) {
    throw os_error(errno, "lock a file");
  }
  return false;
}

Bytes read_attribute_of(const Fd& file, const std::string& key) {
  Bytes value(XATTR_SIZE_MAX);
  const auto get = [&](std::size_t size) {
    return static_cast<std::size_t>(
        key.empty() ? check(::flistxattr(file.get(), reinterpret_cast<char*>(value.data()), size), "list attributes")
                    : check(::fgetxattr(file.get(), key.c_str(), value.data(), size), "read", key));
  };
  value.resize(get(value.size()));
  return value;
}

}  // namespace

Pieces laid_end_to_end(const std::vector<std::size_t>& lengths) {
  Pieces pieces;
  std::uint64_t offset = 0;
  for (const std::size_t length : lengths) {
    pieces.push_back({offset, length, (1 + pieces.size() * 1031) % 4096});
    offset += length;
  }
  return pieces;
}

std::vector<std::string> long_names() {
  std::vector<std::string> all;
  // Each length of XDR's padding.
  for (std::size_t index = 0; index < 300; ++index) {
    all.push_back(
        fmt::format("listed-{:03}-{}", index, std::string(230 + index % 4, static_cast<char>('a' + index % 26))));
  }
  return all;
}

std::uint64_t Wire::rise(std::uint64_t counters::ConnectionCounters::* count) const {
  const auto sum = [&](const counters::MountCounters& mount) {
    return std::accumulate(mount.connections.begin(), mount.connections.end(), std::uint64_t{0},
                           [&](std::uint64_t so_far, const auto& each) { return so_far + each.*count; });
  };
  return sum(after) - std::min(sum(before), sum(after));
}

Error damaged(const std::string& message) { return {Exit::failed, message, {}, EBADMSG}; }

LocalFiles::LocalFiles(target::Target target, Heartbeat& heartbeat)
    : heartbeat_(heartbeat),
      target_(std::move(target)),
      opened_(target_, heartbeat),
      directory_(open_directory_of(opened_)),
      earlier_timeouts_(timeouts_of(opened_)) {}

Fd LocalFiles::open(const std::string& name, int flags) const {
  return Fd(nfsordma::check(::openat(directory(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, 0600), "open", name));
}

void LocalFiles::fill(std::span<std::byte> bytes, const std::string& name, std::uint64_t offset,
                      std::uint64_t generation) {
  workload::fill_content(bytes, {stable_hash(name), offset, generation});
}

void LocalFiles::require_content(std::span<const std::byte> bytes, const std::string& name, std::uint64_t offset,
                                 std::uint64_t generation) {
  if (const auto damage = workload::check_content(bytes, {stable_hash(name), offset, generation})) {
    throw damaged(fmt::format("{} gave wrong data at offset {}: {}", text_of(Op::read, {offset, bytes.size()}),
                              damage->offset, damage->kind));
  }
}

Wire LocalFiles::measure(const std::function<void()>& work) {
  Wire wire{opened_.counters().value()};
  work();
  wire.after = opened_.counters().value();
  return wire;
}

Error LocalFiles::with_true_code(const Error& error) const {
  if (error.code() != EIO || timeouts_of(opened_) == earlier_timeouts_) {
    return error;
  }
  return {error.exit(), fmt::format("{}, after a call had timed out", error.what()), error.fix(), ETIMEDOUT};
}

Wire LocalFiles::transfer(Op op, const std::string& name, const Pieces& pieces, std::uint64_t generation,
                          std::uint64_t size, unsigned depth) {
  if (pieces.empty()) {
    return {};
  }
  depth = static_cast<unsigned>(std::min<std::size_t>(pieces.size(), depth));
  Slots slots(pieces, depth);
  const Fd made = open(name, op == Op::write ? O_RDWR | O_CREAT : O_RDONLY);
  const auto file =
      opened_.directory().open({.name = name,
                                .access = op == Op::read ? engine::Access::read : engine::Access::read_write,
                                .depth = depth,
                                .buffers = slots.all()});
  auto next = pieces.begin();
  const auto start = [&](std::uint32_t slot) {
    const auto buffer = slots.take(slot, *next);
    if (op == Op::write) {
      fill(buffer, name, next->offset, generation);
    }
    file->queue({op, slot, next++->offset, buffer});
  };
  const auto finish = [&](const engine::Completion& done) {
    const Piece& piece = slots.piece(done.slot);
    if (done.result < 0) {
      throw Error(Exit::failed, text_of(op, piece) + " failed: " + file->explain(-done.result), {}, -done.result);
    }
    require_content(slots.moved_by(op, done, size), name, piece.offset, generation);
  };
  // A failure is thrown only when nothing is in flight, since the buffers are in use until then.
  std::optional<Error> failure;
  std::size_t ended = 0;
  const auto restarts = [&](const engine::Completion& done) {
    try {
      finish(done);
    } catch (const Error& error) {
      failure = failure.value_or(error);
    }
    if (++ended % 64 == 0 || slots.piece(done.slot).length > 64_KiB) {
      note_progress();
    }
    return next != pieces.end() && !failure;
  };
  const Wire wire = measure([&] { keep_in_flight(*file, depth, start, restarts); });
  if (failure) {
    throw Error(*failure);
  }
  return wire;
}

void LocalFiles::move_buffered(const Call& call) const {
  const Piece& piece = call.pieces.at(0);
  std::vector<std::byte> bytes(piece.length);
  const auto at = static_cast<off_t>(piece.offset);
  const bool reads = call.action == Action::check_buffered;
  const Fd file =
      open(call.name, reads ? O_RDONLY : O_WRONLY | O_CREAT | (call.action == Action::append ? O_APPEND : 0));
  if (!reads) {
    fill(bytes, call.name, piece.offset, call.generation);
  }
  const std::string what = text_of(reads ? Op::read : Op::write, piece);
  const ssize_t moved = reads ? ::pread(file.get(), bytes.data(), bytes.size(), at)
                              : ::pwrite(file.get(), bytes.data(), bytes.size(), at);
  if (static_cast<std::size_t>(nfsordma::check(moved, "finish", what)) != bytes.size()) {
    throw damaged(fmt::format("{} moved only {}", what, moved));
  }
  require_content(bytes, call.name, piece.offset, call.generation);
  nfsordma::check(reads ? 0 : ::fsync(file.get()), "finish", what);
}

Json LocalFiles::perform(const Call& call) {
  using nfsordma::check;
  if (call.name.empty() || call.name.starts_with('.') || mentions(call.name, {"/"})) {
    throw cannot_test(fmt::format("'{}' is not a name in the work directory", call.name));
  }
  note_progress();
  switch (call.action) {
    case Action::write:
    case Action::check:
      transfer(call.action == Action::write ? Op::write : Op::read, call.name, call.pieces, call.generation);
      break;
    case Action::write_buffered:
    case Action::check_buffered:
    case Action::append:
      move_buffered(call);
      break;
    case Action::size:
      // Only an open is sure to ask the server.
      return encode(unless(ENOENT, [&] {
        return check(::lseek(open(call.name, O_RDONLY).get(), 0, SEEK_END), "find the size of", call.name);
      }));
    case Action::link:
      check(::symlinkat(call.text.c_str(), directory(), call.name.c_str()), "make a symbolic link");
      break;
    case Action::read_link: {
      std::string to(PATH_MAX, 0);
      to.resize(static_cast<std::size_t>(
          check(::readlinkat(directory(), call.name.c_str(), to.data(), to.size()), "read a symbolic link")));
      return printable(to);
    }
    case Action::set_attribute:
      check(::fsetxattr(open(call.name, O_RDWR | O_CREAT).get(), call.text.c_str(), call.bytes.data(),
                        call.bytes.size(), 0),
            "set", call.text);
      break;
    case Action::attribute:
      return encode(read_attribute_of(open(call.name, O_RDONLY), call.text));
    case Action::make_names:
      for (const std::string& name : size(call.name) ? std::vector<std::string>() : long_names()) {
        open(name, O_WRONLY | O_CREAT);
        note_progress();
      }
      open(call.name, O_WRONLY | O_CREAT);
      break;
    case Action::try_lock:
      return try_lock_range(open(call.name, O_RDWR), call.pieces.at(0));
  }
  return {};
}

}  // namespace nfsordma::accept
