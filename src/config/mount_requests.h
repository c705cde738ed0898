#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/nfs_conf.h"
#include "host/mount_options.h"
#include "host/tree.h"

// The NFS mounts that a host's files ask for. These are only requests: the kernel's view is the result.
namespace nfsordma::config {

struct MountRequest {
  enum class Origin { fstab, unit, autofs, proxmox, command, volume };

  Origin origin = Origin::fstab;
  host::Line line;  // The one with its options.
  ExportName source;
  std::string path;
  std::string type = "nfs";
  host::MountOptions written;
  host::MountOptions options;      // With what mount.nfs adds from nfsmount.conf.
  bool at_boot = false;            // And not on first use, or by hand.
  std::vector<std::string> after;  // The units that it waits for.
  bool is_retried = false;         // If it fails at boot.

  std::string protocol() const { return options.protocol().value_or("tcp"); }
  bool is_rdma() const { return protocol() == "rdma"; }
  std::string mount_command() const;
};

// Any other mount of fstab, of a unit or of ZFS.
struct LocalMount {
  std::string path;
  host::Line line;
  bool at_boot = false;
  std::string command;  // That mounts it.
  std::string bound;    // The path that a bind mount shows.
};

struct MountRequests {
  std::vector<MountRequest> requests;  // For one path, the one that counts comes first.
  std::vector<MountRequest> commands;  // What mount.nfs noted of the mounts that it made, newest first.
  std::set<std::string> bind_mounts;   // The paths of those that come back at boot, whatever they are of.
  std::vector<LocalMount> local_mounts;
  std::vector<host::Remark> ignored;
  NfsConf nfsmount_conf;
  std::map<std::string, std::size_t> first_request;  // By path.
  std::map<std::string, std::size_t> first_command;

  const MountRequest* find(const std::string& path) const;
  // For a mount that exists: its entry, or its command or volume if only that names a transport.
  const MountRequest* behind(const std::string& path) const;
};

// From systemd's mount units, fstab, autofs maps, Proxmox's storage.cfg and libmount's utab.
MountRequests read_mount_requests(const host::Tree& tree);

// What a line of fstab with a space among its options was meant to be.
std::string without_spaces_after_commas(const std::string& line);

// mount.nfs appends each option of nfsmount.conf whose name the command does not have (utils/mount/configfile.c).
host::MountOptions with_nfsmount_conf(const NfsConf& conf, host::MountOptions options, const std::string& host,
                                      const std::string& path);

}  // namespace nfsordma::config
