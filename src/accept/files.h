#pragma once

#include <array>

#include "base/channel.h"
#include "target/open_target.h"

// What a check does to the files of the work directory: through its own mount, or through another client's.
namespace nfsordma::accept {

// One read or write.
struct Piece {
  std::uint64_t offset = 0;
  std::size_t length = 0;
  std::size_t misalignment = 0;  // Of its buffer, from the start of a page.

  static void fields(auto& self, auto& field) {
    field("offset", self.offset);
    field("length", self.length);
    field("misalignment", self.misalignment);
  }
};

using Bytes = std::vector<std::uint8_t>;
using Pieces = std::vector<Piece>;

// Of those lengths, one after the other, from buffers that are not aligned.
Pieces laid_end_to_end(const std::vector<std::size_t>& lengths);

enum class Action {
  write,
  check,
  write_buffered,
  check_buffered,
  append,
  size,
  link,
  read_link,
  set_attribute,
  attribute,
  make_names,
  try_lock
};
constexpr auto names(Action /*unused*/) {
  return std::array{"write", "check",     "write_buffered", "check_buffered", "append",     "size",
                    "link",  "read_link", "set_attribute",  "attribute",      "make_names", "try_lock"};
}

// It travels to other hosts: add keys with `field.added`, and rename none.
struct Call {
  Action action = Action::size;
  std::string name;
  Pieces pieces;
  std::uint64_t generation = 0;  // Of the content.
  std::string text;
  Bytes bytes;

  static void fields(auto& self, auto& field) {
    field("action", self.action);
    field("name", self.name);
    field("pieces", self.pieces);
    field("generation", self.generation);
    field("text", self.text);
    field("bytes", self.bytes);
  }
};

// A file's content follows from its name, the offset and the generation. Wrong data is thrown, with the errno EBADMSG.
class Files : NonMovable {
 public:
  virtual ~Files() = default;
  virtual Json perform(const Call& call) = 0;

  // With direct I/O, and several in flight.
  void write(const std::string& name, const Pieces& pieces, std::uint64_t generation = 0) {
    perform({Action::write, name, pieces, generation});
  }
  void check(const std::string& name, const Pieces& pieces, std::uint64_t generation = 0) {
    perform({Action::check, name, pieces, generation});
  }
  // From open to close, through the page cache.
  void write_buffered(const std::string& name, Piece piece, std::uint64_t generation = 0) {
    perform({Action::write_buffered, name, {piece}, generation});
  }
  void check_buffered(const std::string& name, Piece piece, std::uint64_t generation = 0) {
    perform({Action::check_buffered, name, {piece}, generation});
  }
  // The content is that of the piece, wherever it lands.
  void append(const std::string& name, Piece piece) { perform({Action::append, name, {piece}}); }
  // Nothing if there is no such file.
  std::optional<std::uint64_t> size(const std::string& name) {
    return decode<std::optional<std::uint64_t>>(perform({Action::size, name}));
  }
  void link(const std::string& name, const std::string& to) {
    perform({.action = Action::link, .name = name, .text = to});
  }
  std::string read_link(const std::string& name) { return decode<std::string>(perform({Action::read_link, name})); }
  void set_attribute(const std::string& name, const std::string& key, const Bytes& value) {
    perform({.action = Action::set_attribute, .name = name, .text = key, .bytes = value});
  }
  // With an empty key, the list of keys.
  Bytes attribute(const std::string& name, const std::string& key) {
    return decode<Bytes>(perform({.action = Action::attribute, .name = name, .text = key}));
  }
  // Those of `long_names`, unless they are there.
  void make_names() { perform({Action::make_names, "names"}); }
  // Whether the range is free. It is not kept locked.
  bool try_lock(const std::string& name, Piece range) {
    return decode<bool>(perform({Action::try_lock, name, {range}}));
  }
};

// Enough for a listing of many pages.
std::vector<std::string> long_names();

// What a mount's counters show of some calls.
struct Wire {
  counters::MountCounters before;
  counters::MountCounters after;

  std::uint64_t rise(std::uint64_t counters::ConnectionCounters::* count) const;
  // Then the data may have gone to other servers, whose connections the kernel does not show.
  bool has_layouts() const { return after.operation("LAYOUTGET").calls > 0; }
  counters::OperationCounters calls() const { return after.all_operations().since(before.all_operations()); }
  counters::OperationCounters calls(std::string_view name) const {
    return after.operation(name).since(before.operation(name));
  }
};

Error damaged(const std::string& message);

// Through the kernel's client. Only for an isolated child.
class LocalFiles : public Files {
 public:
  LocalFiles(target::Target target, Heartbeat& heartbeat);

  Json perform(const Call& call) override;

  // Direct I/O. A read expects the file to end at `size`. The counters are those of the I/O alone, without the open.
  Wire transfer(engine::Op op, const std::string& name, const Pieces& pieces, std::uint64_t generation = 0,
                std::uint64_t size = UINT64_MAX, unsigned depth = 16);
  Wire measure(const std::function<void()>& work);
  // A soft mount reports a timeout as EIO, which a server may answer too. Such an error gets ETIMEDOUT instead.
  Error with_true_code(const Error& error) const;

  // Never through a symbolic link.
  Fd open(const std::string& name, int flags) const;
  int directory() const { return directory_.get(); }
  target::OpenTarget& opened() { return opened_; }
  void note_progress() { heartbeat_.advance(0); }

  static void fill(std::span<std::byte> bytes, const std::string& name, std::uint64_t offset,
                   std::uint64_t generation = 0);
  static void require_content(std::span<const std::byte> bytes, const std::string& name, std::uint64_t offset,
                              std::uint64_t generation = 0);

 private:
  void move_buffered(const Call& call) const;

  Heartbeat& heartbeat_;
  target::Target target_;
  target::OpenTarget opened_;
  Fd directory_;
  std::uint64_t earlier_timeouts_;
};

}  // namespace nfsordma::accept
