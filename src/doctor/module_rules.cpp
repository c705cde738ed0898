#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

using host::Line;
using host::Package;

const Line* logged(const Case& about, std::initializer_list<std::string_view> texts) {
  return first_of(about.host.kernel_log.or_empty(), [&](const Line& line) { return mentions(line.text, texts); });
}

void advise_vendor_module(const Case& about, Finding& finding) {
  finding.advise("Install the vendor's NFS over RDMA module, or go back to the distribution's drivers.")
      .run(about.host.distribution.install_command(Package::vendor_nfs));
}

void check_vendor_stack(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (host.rpcrdma_is_loaded.or_empty()) {
    out.pass("rpcrdma has loaded on this host's RDMA core.").seen("/sys/module/rpcrdma", "present");
  } else if (const Line* line = logged(about, {"Unknown symbol", "disagrees about version"})) {
    advise_vendor_module(about, out.fail("rpcrdma does not fit the RDMA core that is loaded.").seen(*line));
  } else if (host.has_stub_module && host.rpcrdma_is_loaded) {
    advise_vendor_module(about, out.fail("svcrdma is the vendor's stub, and the rpcrdma behind it has not loaded.")
                                    .seen("/sys/module/svcrdma", "present")
                                    .seen("/proc/sys/sunrpc/svc_rdma", "absent"));
  } else if (host.modules->mixes_stacks()) {
    advise_vendor_module(
        about,
        out.fail(
               "The RDMA core comes from a vendor (OFED or DOCA). The distribution's rpcrdma cannot load on that core.")
            .seen(host.modules->index, host.modules->file_of("ib_core"))
            .seen(host.modules->index, host.modules->file_of("rpcrdma")));
  } else {
    out.pass("No vendor stack conflicts with rpcrdma.").seen(host.modules->index, host.modules->file_of("ib_core"));
  }
}

void report_blocks(const Case& about, Findings& out) {
  const bool loaded = about.host.rpcrdma_is_loaded.or_empty();
  const std::string problem = loaded ? "rpcrdma is loaded, but blocked from loading after a reboot."
                                     : "The module rpcrdma is blocked, so mount says \"an incorrect mount option was "
                                       "specified\" and the server gets no RDMA listener.";
  Finding& finding = out.add(loaded ? Status::warn : Status::fail, "{}", problem);
  for (const Line& line : about.host.rpcrdma_blocks) {
    finding.seen(line);
    if (line.number == 0) {
      finding.advise("Remove rpcrdma from the blacklist on the kernel's command line, and reboot.");
    } else {
      finding.rewrite(line, "# " + line.text);
    }
  }
  finding.run("modprobe rpcrdma");
  if (about.is_server && !loaded) {
    finding.run(listener_command(about.rdma_port()));
  }
}

void check_rpcrdma(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (!host.rpcrdma_blocks.empty()) {
    report_blocks(about, out);
  } else if (host.rpcrdma_is_loaded.or_empty()) {
    out.pass("rpcrdma is loaded. svcrdma and xprtrdma are other names for it.").seen("/sys/module/rpcrdma", "present");
  } else if (const std::string file = host.modules->file_of("rpcrdma"); !file.empty()) {
    out.pass("rpcrdma is installed, and loads when it is first needed.").seen(host.modules->index, file);
  } else {
    out.fail("Linux {} has no module rpcrdma, so mount says \"an incorrect mount option was specified\".",
             host.modules->release)
        .seen(host.modules->index, "no rpcrdma")
        .run(host.distribution.install_command(Package::kernel_modules));
  }
}

// A distribution keeps its modules under kernel/. Those of a vendor or of DKMS are under updates/ or extra/.
bool has_stock_rpcrdma(const host::KernelModules& kernel) { return kernel.file_of("rpcrdma").starts_with("kernel/"); }

void check_next_kernel(const Case& about, Findings& out) {
  for (const host::KernelModules& kernel : about.host.newer_kernels) {
    if (kernel.mixes_stacks() || kernel.file_of("rpcrdma").empty()) {
      const host::Distribution next{about.host.distribution.family, kernel.release};
      out.warn("Linux {} is installed, and has no rpcrdma that can load.", kernel.release)
          .seen(kernel.index, kernel.file_of("ib_core") + " " + kernel.file_of("rpcrdma"))
          .advise("Install or build the modules of that kernel before you boot it.")
          .run(has_stock_rpcrdma(*about.host.modules) ? next.install_command(Package::kernel_modules)
                                                      : shell_command({"dkms", "autoinstall", "-k", kernel.release}));
    } else {
      out.pass("Linux {} has rpcrdma too.", kernel.release).seen(kernel.index, kernel.file_of("rpcrdma"));
    }
  }
}

void check_operator(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (host.has_driver_container && parse_number(host.rpcrdma_users) > 0 && has_stock_rpcrdma(*host.modules)) {
    out.warn("A driver container manages this node, and cannot replace the RDMA core while rpcrdma is in use.")
        .seen("/sys/module/rpcrdma/refcnt", host.rpcrdma_users)
        .advise("Set UNLOAD_STORAGE_MODULES=true and ENABLE_NFSRDMA=true for the network operator's driver pod.");
  }
}

void check_gpudirect(const Case& about, Findings& out) {
  if (const Line* line = logged(about, {"rpcrdma_register_nvfs_dma_ops"})) {
    out.warn("GPUDirect Storage cannot attach to rpcrdma. NFS over RDMA itself is not affected.")
        .seen(*line)
        .advise("Update the vendor's NFS over RDMA module.")
        .run(about.host.distribution.install_command(Package::vendor_nfs));
  }
}

void check_kernel_log(const Case& about, Findings& out) {
  if (const Line* line = logged(about, {"'frwr' mode is not supported", "HCA provides only"})) {
    out.fail("The adapter lacks the fast memory registration that the NFS client needs.")
        .seen(*line)
        .advise("Use another adapter. Tests that use only verbs can still pass on this adapter.");
  }
  if (const Line* line = logged(about, {"local length error"})) {
    out.warn("A reply was longer than its buffer. Linux servers before 5.7 can send such replies to an NFSv4 READ.")
        .seen(*line)
        .advise("Update the server or mount with vers=3, and check with `nfsordma verify MOUNTPOINT --data`.");
  }
  if (out.empty()) {
    const std::string lines = count_of(about.host.kernel_log->size() - 1, "line");  // The last is empty.
    out.pass("The kernel has logged no known fault of rpcrdma.").seen("dmesg", lines + " about rpcrdma");
  }
}

void check_programs(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (!host.knows_programs) {
    throw cannot_test("the saved tree does not say which programs are installed");
  }
  if (about.is_server && !host.has_exportfs && !host.has_ganesha && !(about.is_client && host.has_mount_nfs)) {
    out.add(about.is_client ? Status::warn : Status::fail, "The NFS server is not installed.")
        .seen("/usr/sbin/exportfs", "absent")
        .run(host.distribution.install_command(Package::nfs_server));
  }
  if (about.is_client && !host.has_mount_nfs) {
    out.warn("mount.nfs is not installed, so `mount` cannot mount NFS.")
        .seen("/sbin/mount.nfs", "absent")
        .run(host.distribution.install_command(Package::nfs_client));
  }
  if (out.empty()) {
    out.pass("nfs-utils is installed.").seen(host.has_exportfs ? "exportfs" : "mount.nfs", "present");
  }
}

}  // namespace

std::vector<Rule> module_rules() {
  using enum Rule::For;
  return {{"module.vendor-stack", "for a vendor's RDMA stack", any, check_vendor_stack},
          {"module.rpcrdma", "the module rpcrdma", any, check_rpcrdma},
          {"module.log", "the kernel's log", any, check_kernel_log},
          {"module.next-kernel", "the newer kernels", any, check_next_kernel},
          {"module.operator", "the driver container", any, check_operator},
          {"module.gpudirect", "GPUDirect", any, check_gpudirect},
          {"module.nfs-utils", "nfs-utils", any, check_programs}};
}

}  // namespace nfsordma::doctor
