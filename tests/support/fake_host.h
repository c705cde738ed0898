#pragma once

#include "host/tree.h"
#include "support/support.h"
#include "survey/probe.h"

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
  // Both a server and a client host over Soft-RoCE, with all that looks odd and is healthy.
  FakeHost& as_healthy();
  // Then gives it a ConnectX instead, at 100 Gb/s in an ample slot, with PFC for the ToS that it has.
  FakeHost& with_connectx();
  // What `doctor 192.0.2.20:/srv/a` learns from a healthy server, after a change.
  FakeHost& with_probe(const std::function<void(survey::Probe&)>& change = [](survey::Probe& /*healthy*/) {});
  // One line of mountstats' opts, and its xprt lines.
  FakeHost& with_mount(const std::string& path, const std::string& options, const std::string& more);

  const std::string& root() const { return root_.path(); }
  host::Tree tree() const { return host::Tree::in_directory(root()); }

 private:
  TemporaryDirectory root_;
  std::string mountstats_;
};

inline const std::string rxe_port = "/sys/class/infiniband/rxe0/ports/1";
inline const std::string card_device = "/sys/class/infiniband/mlx5_0";
inline const std::string card_port = card_device + "/ports/1";
inline const std::string card_function = "/sys/bus/pci/devices/0000:3b:00.0";
inline const std::string card_tos = "/sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos";
inline const std::string rdma_xprt = "\txprt:\trdma 0 0 1 0 0 7 7 0 7 0 0 0 0 0 0 0 0 0 0 0 0 0 0 11 0 0 0\n";

}  // namespace nfsordma
