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
  // Whether a vendor's stack has replaced the RDMA core, and left the kernel's own rpcrdma, which cannot load on it.
  bool mixes_stacks() const;
};

KernelModules read_kernel_modules(const Tree& tree, const std::string& release);
std::string read_kernel_release(const Tree& tree);

// The lines of modprobe.d and of the kernel's command line that keep rpcrdma from loading on demand.
std::vector<Line> read_rpcrdma_blocks(const Tree& tree);

// Only the lines about NFS over RDMA.
std::vector<Line> read_kernel_log(const Tree& tree);

}  // namespace nfsordma::host
