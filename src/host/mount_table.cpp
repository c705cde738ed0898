#include "host/mount_table.h"

#include <libmount.h>

#include "base/error.h"
#include "base/handle.h"

namespace nfsordma::host {
namespace {

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

std::vector<Mounted> read_mount_table(const std::string& path) {
  const Handle<libmnt_table, ::mnt_unref_table> table(non_null(::mnt_new_table(), "read", path));
  check_negated(::mnt_table_parse_file(table.get(), path.c_str()), "read", path);
  const Handle<libmnt_iter, ::mnt_free_iter> position(non_null(::mnt_new_iter(MNT_ITER_FORWARD), "read", path));

  std::vector<Mounted> mounts;
  for (libmnt_fs* entry = nullptr; ::mnt_table_next_fs(table.get(), position.get(), &entry) == 0;) {
    Mounted mounted{.source = text_or_empty(::mnt_fs_get_source(entry)),
                    .path = text_or_empty(::mnt_fs_get_target(entry)),
                    .type = text_or_empty(::mnt_fs_get_fstype(entry)),
                    .device = ::mnt_fs_get_devno(entry)};
    if (mounted.is_nfs()) {
      mounted.options = MountOptions(text_or_empty(::mnt_fs_get_fs_options(entry)));
    }
    mounts.push_back(std::move(mounted));
  }
  return mounts;
}

std::optional<Mounted> mount_holding(const std::vector<Mounted>& table, const std::string& path) {
  const Mounted* holder = nullptr;
  for (const Mounted& mounted : table) {
    const bool holds = mounted.path == "/" || path == mounted.path || path.starts_with(mounted.path + "/");
    if (holds && (holder == nullptr || mounted.path.size() >= holder->path.size())) {
      holder = &mounted;
    }
  }
  return holder == nullptr ? std::nullopt : std::optional(*holder);
}

}  // namespace nfsordma::host
