#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "host/tree.h"

// nfs.conf and nfsmount.conf, read as nfs-utils reads them (support/nfs/conffile.c).
namespace nfsordma::config {

inline constexpr const char* nfs_conf_path = "/etc/nfs.conf";

struct Setting {
  std::string section;  // These three are in lower case.
  std::string subsection;
  std::string key;
  std::string value;
  host::Line line;

  bool is_true() const;
};

struct NfsConf {
  std::vector<Setting> settings;  // In the order read. The last one wins.
  std::vector<host::Remark> ignored;

  // With a value of "$NAME" looked up in the section [environment].
  std::optional<Setting> find(std::string_view section, std::string_view key, std::string_view subsection = "") const;
};

// Without its comments. Throws if the file cannot be read, unless there are drop-ins in `path`.d to go by.
std::string read_main_file(const host::Tree& tree, const std::string& path);

// The file and its drop-ins, after those of the same name under /usr.
NfsConf read_nfs_conf(const host::Tree& tree, const std::string& path = nfs_conf_path);

// The lines of /etc/default and /etc/sysconfig that give rpc.nfsd `--rdma`. Only an old unit passes that on.
std::vector<host::Line> read_nfsd_options(const host::Tree& tree);

// The RDMA listener that a configuration gives.
struct ConfiguredListener {
  std::optional<Setting> rdma;
  std::optional<Setting> rdma_port;
  std::string service;                // The number or name that rpc.nfsd looks up. Empty if it asks for no listener.
  std::optional<std::uint16_t> port;  // Nothing if the lookup fails.
  bool is_certain = true;             // False if that depends on an /etc/services that is not known.

  // `rdma=20049`, which rpc.nfsd takes and nfsdctl ignores.
  bool is_legacy() const { return !service.empty() && !rdma->is_true(); }
  // "nfs.conf", or the file that stands in for it.
  std::string origin() const { return rdma && mentions(rdma->line.text, {"--rdma"}) ? rdma->line.file : "nfs.conf"; }
};

ConfiguredListener configured_listener(const NfsConf& conf, const host::Tree& tree);

}  // namespace nfsordma::config
