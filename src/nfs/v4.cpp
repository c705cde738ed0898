#include <bit>
#include <map>

#include "nfs/clients.h"
#include "nfs/v4_session.h"

// The file operations of NFS version 4.1 (RFC 8881, section 18).
namespace nfsordma::nfs {
namespace {

using rpc::XdrReader;
using rpc::XdrWriter;

enum class Attribute : unsigned {
  type = 1,
  size = 4,
  lease_time = 10,
  max_read = 30,
  max_write = 31,
  mode = 33,
  space_available = 42,
  space_total = 44,
  space_used = 45,
  layout_types = 62
};
using Values = std::map<Attribute, std::uint64_t>;

constexpr std::uint32_t share_read = 1;
constexpr std::uint32_t share_both = 3;
constexpr std::uint32_t want_no_delegation = 0x400;
constexpr std::uint32_t guarded = 1;
constexpr std::size_t change_info_size = 20;

bool is_one_word(Attribute attribute) {
  return attribute == Attribute::type || attribute == Attribute::lease_time || attribute == Attribute::mode;
}

XdrWriter& write_bitmap(XdrWriter& out, std::initializer_list<Attribute> attributes) {
  std::uint64_t bits = 0;
  for (const Attribute attribute : attributes) {
    bits |= std::uint64_t{1} << static_cast<unsigned>(attribute);
  }
  return out.u32(2).u32(static_cast<std::uint32_t>(bits)).u32(static_cast<std::uint32_t>(bits >> 32U));
}

// Only the first two words: we ask for nothing beyond them.
std::uint64_t read_bitmap(XdrReader& in) {
  std::uint64_t bits = 0;
  for (std::uint32_t word = 0, words = in.u32(); word < words; ++word) {
    const std::uint64_t value = in.u32();
    bits |= word < 2 ? value << (word * 32) : 0;
  }
  return bits;
}

XdrWriter& write_permissions(XdrWriter& out, unsigned permissions) {
  return write_bitmap(out, {Attribute::mode}).u32(4).u32(permissions);
}

// The server leaves out those that it does not support.
Values read_getattr(XdrReader& in) {
  read_op(in, Op::getattr);
  std::uint64_t bits = read_bitmap(in);
  XdrReader list(in.opaque());
  Values values;
  for (; bits != 0; bits &= bits - 1) {
    const auto attribute = static_cast<Attribute>(std::countr_zero(bits));
    values[attribute] = is_one_word(attribute) ? list.u32() : list.u64();
  }
  return values;
}

// Of a GETATTR that asked for nothing else.
std::vector<std::string> read_layouts(XdrReader& in) {
  constexpr std::array names{"files", "objects", "block", "flexfiles", "SCSI"};  // From 1.
  read_op(in, Op::getattr);
  const bool is_supported = read_bitmap(in) != 0;
  XdrReader list(in.opaque());
  std::vector<std::string> layouts;
  for (std::uint32_t left = is_supported ? list.u32() : 0; left > 0; --left) {
    const std::uint32_t type = list.u32();
    layouts.push_back(type - 1 < names.size() ? names.at(type - 1) : std::to_string(type));
  }
  return layouts;
}

std::vector<std::string> read_secinfo(XdrReader& in) {
  constexpr std::uint32_t rpcsec_gss = 6;
  read_op(in, Op::secinfo_no_name);
  std::vector<std::string> flavours;
  for (std::uint32_t left = in.u32(); left > 0; --left) {
    std::uint32_t flavour = in.u32();
    if (flavour == rpcsec_gss) {
      in.opaque();  // The mechanism. NFS has none but Kerberos.
      in.u32();     // The quality of protection.
      flavour = krb5_flavour + in.u32() - 1;
    }
    flavours.push_back(flavour_name(flavour));
  }
  return flavours;
}

Attributes attributes_in(Values values) {
  values.try_emplace(Attribute::space_used, values[Attribute::size]);
  return {file_type_of(values[Attribute::type]), values[Attribute::size], values[Attribute::space_used]};
}

FileHandle read_getfh(XdrReader& in) {
  read_op(in, Op::getfh);
  return FileHandle(in.opaque(FileHandle::longest));
}

// We have no callback channel and asked for none, so a server should grant no delegation.
void skip_no_delegation(XdrReader& in) {
  enum : std::uint32_t { none = 0, none_with_reason = 3, contention = 1, resource = 2 };
  const std::uint32_t type = in.u32();
  if (type == none_with_reason) {
    const std::uint32_t reason = in.u32();
    in.skip(reason == contention || reason == resource ? 4 : 0);
  } else if (type != none) {
    rpc::throw_bad_reply("a delegation that we had declined");
  }
}

// After SEQUENCE, in a reply whose every operation succeeded.
bool read_read4res(XdrReader& in) {
  read_op(in, Op::putfh);
  read_op(in, Op::read);
  return in.boolean();
}

class V4 final : public Protocol {
 public:
  V4(rpc::Client& rpc, const Settings& settings) : rpc_(rpc), settings_(settings), session_(rpc, settings.timeout) {}

  FileHandle export_root() override {
    const std::string path = settings_.name.text();
    XdrReader in =
        session_.call(2, "open " + path, [](XdrWriter& out) { write_op(write_op(out, Op::putrootfh), Op::getfh); });
    read_op(in, Op::putrootfh);
    Node node{read_getfh(in), {FileType::directory}};
    for (const std::string& name : components(settings_.name.path)) {
      node = look_up(node.handle, name, path);
    }
    require_directory(node.attributes, "open", path);
    return node.handle;
  }

  Limits limits(const FileHandle& root) override {
    Values values =
        get(root, {Attribute::lease_time, Attribute::max_read, Attribute::max_write}, "open " + settings_.name.text());
    session_.keep_lease(std::chrono::seconds(values[Attribute::lease_time]));
    const auto within = [&](Attribute attribute, std::uint64_t room) {
      return values[attribute] == 0 ? room : std::min(values[attribute], room);
    };
    return {within(Attribute::max_read, session_.limits().read), within(Attribute::max_write, session_.limits().write)};
  }

  ExportFacts describe_export() override {
    using enum Attribute;
    const FileHandle root = export_root();
    const std::string action = "ask about " + settings_.name.text();
    const Values values = get(root, {lease_time, max_read, max_write, space_available, space_total}, action);
    const auto told = [&](Attribute each) {
      return values.contains(each) ? std::optional(values.at(each)) : std::nullopt;
    };
    ExportFacts facts{.version = "4.1",
                      .max_read = told(max_read),
                      .max_write = told(max_write),
                      .capacity = told(space_total),
                      .available = told(space_available)};
    if (const auto seconds = told(lease_time)) {
      facts.lease = std::chrono::seconds(*seconds);
    }
    XdrReader in =
        on(root, 1, action, [](XdrWriter& out) { write_bitmap(write_op(out, Op::getattr), {layout_types}); });
    facts.layouts = read_layouts(in);
    try {
      in = on(root, 1, action, [](XdrWriter& out) { write_op(out, Op::secinfo_no_name).u32(0); });  // Of this handle.
      facts.flavours = read_secinfo(in);
    } catch (const Error&) {
      // The other facts still hold.
    }
    return facts;
  }

  Node look_up(const FileHandle& directory, const std::string& name, const std::string& path) override {
    XdrReader in = on(directory, 3, "open " + path, [&](XdrWriter& out) {
      write_op(write_op(out, Op::lookup).string(name), Op::getfh);
      write_bitmap(write_op(out, Op::getattr), {Attribute::type, Attribute::size, Attribute::space_used});
    });
    read_op(in, Op::lookup);
    return {read_getfh(in), attributes_in(read_getattr(in))};
  }

  std::optional<std::uint64_t> free_bytes(const FileHandle& handle, const std::string& path) override {
    Values values = get(handle, {Attribute::space_available, Attribute::space_total}, "read the free space of " + path);
    return values[Attribute::space_total] == 0 ? std::nullopt : std::optional(values[Attribute::space_available]);
  }

  void make_directory(const FileHandle& directory, const std::string& name, unsigned permissions,
                      const std::string& path) override {
    on(directory, 1, "make the directory " + path, [&](XdrWriter& out) {
      write_permissions(write_op(out, Op::create).u32(directory_type).string(name), permissions);
    });
  }

  void remove(const FileHandle& directory, const std::string& name, FileType /*type*/,
              const std::string& path) override {
    on(directory, 1, "remove " + path, [&](XdrWriter& out) { write_op(out, Op::remove).string(name); });
  }

  // Each open has an owner of its own. Two opens by one owner would share a stateid, and one close would end both.
  void open(const FileHandle& directory, const std::string& name, const OpenMode& mode, bool create,
            NativeFile& file) override {
    XdrReader in = on(directory, 2, (create ? "create " : "open ") + file.path, [&](XdrWriter& out) {
      write_op(out, Op::open).u32(0).u32((mode.write ? share_both : share_read) | want_no_delegation).u32(0);
      out.u64(session_.client_id()).u32(8).u64(++opens_);
      out.u32(create ? 1 : 0);
      if (create) {
        write_permissions(out.u32(guarded), mode.permissions);
      }
      write_op(out.u32(0).string(name), Op::getfh);  // Claimed by name.
    });
    read_op(in, Op::open);
    std::copy_n(in.raw(file.state.size()).begin(), file.state.size(), file.state.begin());
    in.skip(change_info_size + 4);  // And the result flags.
    read_bitmap(in);
    skip_no_delegation(in);
    file.handle = read_getfh(in);
  }

  void resize(const NativeFile& file, std::uint64_t size) override {
    on(file.handle, 1, "resize " + file.path, [&](XdrWriter& out) {
      write_bitmap(write_op(out, Op::setattr).raw(file.state), {Attribute::size}).u32(8).u64(size);
    });
  }

  std::uint64_t commit(const NativeFile& file) override {
    XdrReader in = on(file.handle, 1, "commit the writes to " + file.path,
                      [](XdrWriter& out) { write_op(out, Op::commit).u64(0).u32(0); });
    read_op(in, Op::commit);
    return in.u64();
  }

  void close(const NativeFile& file) override {
    on(file.handle, 1, "close " + file.path, [&](XdrWriter& out) { write_op(out, Op::close).u32(0).raw(file.state); });
  }

  [[gnu::flatten]] void send_read(std::uint32_t slot, const NativeFile& file, std::uint64_t offset,
                                  std::span<std::byte> buffer, rpc::ReplyHandler& handler) override {
    constexpr rpc::SkipToData skip_to_data = [](XdrReader& in) {
      const bool has_data = read_sequenced(in).overall == status_ok;
      if (has_data) {
        read_read4res(in);
      }
      return has_data;
    };
    XdrWriter out = begin_io(slot, Op::read, file, offset);
    rpc_.send(slot, out.u32(static_cast<std::uint32_t>(buffer.size())), {.sink = buffer, .skip_to_data = skip_to_data},
              &handler);
  }

  [[gnu::flatten]] void send_write(std::uint32_t slot, const NativeFile& file, std::uint64_t offset,
                                   std::span<const std::byte> data, rpc::ReplyHandler& handler) override {
    XdrWriter out = begin_io(slot, Op::write, file, offset);
    rpc_.send(slot,
              out.u32(file.stable ? write_file_sync : write_unstable).u32(static_cast<std::uint32_t>(data.size())),
              {.payload = data}, &handler);
  }

  [[gnu::flatten]] Transferred read_reply(std::uint32_t slot, XdrReader& results) override {
    Transferred reply{.status = session_.finish(results, slot)};
    reply.end_of_file = reply.status == status_ok && read_read4res(results);
    return reply;
  }

  [[gnu::flatten]] Transferred write_reply(std::uint32_t slot, XdrReader& results) override {
    if (const Status status = session_.finish(results, slot); status != status_ok) {
      return {.status = status};
    }
    read_op(results, Op::putfh);
    read_op(results, Op::write);
    return read_written(results);
  }

 private:
  XdrWriter begin_io(std::uint32_t slot, Op op, const NativeFile& file, std::uint64_t offset) {
    XdrWriter out = rpc_.begin(slot, compound_procedure);
    session_.begin(out, slot, 2);
    write_op(file.handle.write_to(write_op(out, Op::putfh)), op).raw(file.state).u64(offset);
    return out;
  }

  // PUTFH, and so many more operations. Returns their results.
  XdrReader on(const FileHandle& handle, std::uint32_t operations, const std::string& action,
               const std::function<void(XdrWriter&)>& write_operations) {
    XdrReader in = session_.call(operations + 1, action, [&](XdrWriter& out) {
      write_operations(write_op(out, Op::putfh).opaque(handle.bytes()));
    });
    read_op(in, Op::putfh);
    return in;
  }

  Values get(const FileHandle& handle, std::initializer_list<Attribute> attributes, const std::string& action) {
    XdrReader in = on(handle, 1, action, [&](XdrWriter& out) { write_bitmap(write_op(out, Op::getattr), attributes); });
    return read_getattr(in);
  }

  rpc::Client& rpc_;
  const Settings& settings_;
  Session session_;
  std::uint64_t opens_ = 0;
};

}  // namespace

std::unique_ptr<Protocol> speak_v4_1(rpc::Client& rpc, const Settings& settings) {
  return std::make_unique<V4>(rpc, settings);
}

}  // namespace nfsordma::nfs
