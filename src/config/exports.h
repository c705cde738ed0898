#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/path_index.h"
#include "config/export_options.h"
#include "host/mount_table.h"
#include "host/tree.h"

// exports(5), read as exportfs reads it (support/nfs/exports.c and xio.c in nfs-utils).
namespace nfsordma::config {

inline constexpr const char* etab_path = "/var/lib/nfs/etab";  // Unless nfs.conf moves it.

// One client of one path.
struct Export {
  std::string path;
  std::string client;  // As written, but "*" for everyone.
  ExportOptions options;
  host::Line line;
};

struct ExportRemark {
  enum class Kind { ends_the_file, open_to_everyone, bad_client, duplicate };

  Kind kind;
  host::Remark remark;
  std::string path;
  std::string corrected;  // The line as it was probably meant. Empty if that cannot be told.
};

struct ExportFiles {
  std::vector<Export> exports;
  std::vector<ExportRemark> remarks;
  std::vector<std::string> unknown_options;  // To this host's exportfs.
  std::vector<std::string> foreign_options;  // Those that it knows, and we do not.

  // Adds what exportfs takes from one more file.
  void parse(const std::string& file, std::string_view content);

  std::map<std::pair<std::string, std::string>, host::Line> taken;  // While parsing: by path and lower-case client.
};

// /etc/exports and /etc/exports.d.
ExportFiles read_export_files(const host::Tree& tree);

// What is exported now: etab, the table that exportfs keeps, with every option spelled out.
std::vector<Export> read_active_exports(const host::Tree& tree = {});

const Export* find_export(const std::vector<Export>& exports, const std::string& path, const std::string& client);
const Export* find_export(const PathIndex<Export>& exports, const std::string& path, const std::string& client);

// Whether a client of exports(5) includes every address of `clients`, an address or a network. Nothing for a name, a
// pattern or a netgroup, since only the server's resolver can tell.
std::optional<bool> covers(const std::string& client, const std::string& clients);

// The fsids that exports have.
class Fsids {
 public:
  explicit Fsids(const std::vector<Export>& exports);

  // The same for the same path on every boot, unless another export has it, since file handles contain it.
  // An export of this path to other clients keeps the one it has.
  std::string choose(const std::string& path) const;

 private:
  std::map<std::string, std::string> by_path_;
  std::set<std::string> taken_;
};

// Whether an export of this file system certainly fails without an fsid.
bool lacks_uuid(const host::Mounted& file_system, const std::string& kernel_release);

// nfsd tells file systems apart by device or UUID. One without a block device has neither for certain.
bool needs_fsid(const host::Mounted& file_system);

// "192.0.2.0/24:/srv", "[2001:db8::]/64:/srv"
std::string exportfs_argument(const std::string& client, const std::string& path);

// A path as one word of exports(5).
std::string escape_export_path(std::string_view path);

}  // namespace nfsordma::config
