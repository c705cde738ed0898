#pragma once

#include "host/tree.h"
#include "support/support.h"

namespace nfsordma {

// The files of an invented host, in a directory. What it is not given is unknown.
class FakeHost {
 public:
  FakeHost& file(const std::string& path, const std::string& content);
  FakeHost& directory(const std::string& path);
  FakeHost& link(const std::string& path, const std::string& target);
  FakeHost& copy(const std::string& fixture, const std::string& path);
  FakeHost& remove(const std::string& path);

  FakeHost& with_sysfs(const std::string& sample) { return copy("sysfs/" + sample, "/sys"); }
  FakeHost& with_interface(const std::string& name, const std::string& kind = "");
  // Debian 12 with a running NFS server, eth1 at 192.0.2.20, and no RDMA device.
  FakeHost& as_stock();
  // One line of mountstats' opts, and its xprt lines.
  FakeHost& with_mount(const std::string& path, const std::string& options, const std::string& more);

  const std::string& root() const { return root_.path(); }
  host::Tree tree() const { return host::Tree::in_directory(root()); }

 private:
  TemporaryDirectory root_;
  std::string mountstats_;
};

}  // namespace nfsordma
