#pragma once

#include <string>
#include <vector>

#include "host/tree.h"

namespace nfsordma::host {

// What one installed kernel has of the modules that matter here.
struct KernelModules {
  std::string release;
  std::string index;  // The path of its modules.dep.
  std::vector<Line> entries;

  // "kernel/net/sunrpc/xprtrdma/rpcrdma.ko". Empty if the kernel has no such module, loadable or built in.
  std::string file_of(std::string_view module) const;
  bool is_vendors(std::string_view module) const;
  // Whether a vendor's stack has replaced the RDMA core, and left the kernel's own rpcrdma, which cannot load on it.
  bool mixes_stacks() const;
  // OFED and DOCA install one that does nothing, unless they are given their NFS package.
  bool has_dummy_rpcrdma() const;
};

KernelModules read_kernel_modules(const Tree& tree, const std::string& release);
std::string read_kernel_release(const Tree& tree);

// The lines of modprobe.d and of the kernel's command line that keep rpcrdma from loading on demand.
std::vector<Line> read_rpcrdma_blocks(const Tree& tree);

// The NFS client of VAST, or Dell's build of it. It replaces sunrpc and the modules above that.
struct MultipathClient {
  std::string program;           // "vastnfs-ctl". Empty if none is installed.
  std::optional<bool> is_built;  // For the running kernel.
  bool is_loaded = false;
  bool is_shadowed = false;  // The distribution's sunrpc is loaded.
};

MultipathClient read_multipath_client(const Tree& tree);

}  // namespace nfsordma::host
