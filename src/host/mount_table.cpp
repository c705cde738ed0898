#include "host/mount_table.h"

#include <libmount.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/handle.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

constexpr const char* mountinfo_path = "/proc/self/mountinfo";

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

// libmount tells fstab from mountinfo by the first line, and skips any line that it cannot read.
void for_each_entry(std::string table_text, const std::function<void(libmnt_fs*)>& visit) {
  const char* action = "read a mount table";
  table_text += '\n';
  const Handle<FILE, std::fclose> stream(non_null(::fmemopen(table_text.data(), table_text.size(), "r"), action));
  const Handle<libmnt_table, ::mnt_unref_table> table(non_null(::mnt_new_table(), action));
  check_negated(::mnt_table_parse_stream(table.get(), stream.get(), "table"), action);
  const Handle<libmnt_iter, ::mnt_free_iter> position(non_null(::mnt_new_iter(MNT_ITER_FORWARD), action));
  for (libmnt_fs* entry = nullptr; ::mnt_table_next_fs(table.get(), position.get(), &entry) == 0;) {
    visit(entry);
  }
}

// Another file system's source and options can name users and keys. Only its type and place matter here.
std::string without_foreign_details(std::string_view mountinfo) {
  std::string kept;
  for (const std::string_view line : split(mountinfo, '\n')) {
    if (const std::size_t dash = line.find(" - "); dash != std::string_view::npos) {
      const std::string_view type = split_once(line.substr(dash + 3), ' ').first;
      const std::string_view up_to_type = line.substr(0, dash + 3 + type.size());
      kept += type.starts_with("nfs") ? std::string(line) + "\n" : std::string(up_to_type) + " none rw\n";
    }
  }
  return kept;
}

}  // namespace

std::vector<Mounted> read_mount_table(const Tree& tree) {
  std::vector<Mounted> mounts;
  for_each_entry(tree.read(mountinfo_path, without_foreign_details).value_or(""), [&](libmnt_fs* entry) {
    Mounted mounted{.source = text_or_empty(::mnt_fs_get_source(entry)),
                    .path = text_or_empty(::mnt_fs_get_target(entry)),
                    .type = text_or_empty(::mnt_fs_get_fstype(entry)),
                    .device = ::mnt_fs_get_devno(entry)};
    if (mounted.is_nfs()) {
      mounted.options = MountOptions(text_or_empty(::mnt_fs_get_fs_options(entry)));
      mounted.flags = MountOptions(text_or_empty(::mnt_fs_get_vfs_options(entry)));
    }
    mounts.push_back(std::move(mounted));
  });
  return mounts;
}

std::optional<Mounted> mount_holding(const std::vector<Mounted>& table, const std::string& path) {
  const Mounted* holder = nullptr;
  for (const Mounted& mounted : table) {
    if (lies_within(path, mounted.path) && (holder == nullptr || mounted.path.size() >= holder->path.size())) {
      holder = &mounted;
    }
  }
  return holder == nullptr ? std::nullopt : std::optional(*holder);
}

std::optional<Mounted> mount_at(const std::vector<Mounted>& table, const std::string& path) {
  const auto holder = mount_holding(table, path);
  return holder && holder->path == path ? holder : std::nullopt;
}

std::optional<FstabEntry> parse_fstab_line(const std::string& line) {
  std::optional<FstabEntry> found;
  for_each_entry(line, [&](libmnt_fs* entry) {
    found = {text_or_empty(::mnt_fs_get_source(entry)), text_or_empty(::mnt_fs_get_target(entry)),
             text_or_empty(::mnt_fs_get_fstype(entry)), text_or_empty(::mnt_fs_get_options(entry))};
  });
  return found;
}

}  // namespace nfsordma::host
