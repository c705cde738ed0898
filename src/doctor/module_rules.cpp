#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

using host::Line;
using host::Package;

void advise_vendor_module(const Case& about, Finding& finding) {
  finding.advise("Install the vendor's NFS over RDMA module, or go back to the distribution's drivers.")
      .run(about.host.distribution.install_command(Package::vendor_nfs));
}

// One that is at work is real, whatever is installed by now.
bool has_dummy(const Case& about) {
  const survey::Survey& host = about.host;
  const bool is_at_work = !host.rdma_listeners().empty() || host.server.or_empty().credits ||
                          any_of(host.mounts.or_empty(), [](const auto& each) { return each.is_rdma(); });
  return !is_at_work && (host.has_dummy_loaded || host.modules.or_empty().has_dummy_rpcrdma());
}

void check_vendor_stack(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (has_dummy(about)) {
    Finding& finding = out.fail(
        "rpcrdma is the dummy that OFED and DOCA install without their NFS package. It loads and adds no transport, so "
        "mount says \"an incorrect mount option was specified\" and the server gets no RDMA listener.");
    if (host.modules) {
      finding.seen(host.modules->index, host.modules->file_of("rpcrdma"));
    }
    advise_vendor_module(about, finding.seen("/proc/sys/sunrpc/svc_rdma", "absent"));
    finding.run("modprobe -r xprtrdma svcrdma rpcrdma; modprobe rpcrdma");
  } else if (host.rpcrdma_is_loaded.or_empty()) {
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
  if (has_dummy(about)) {
    return;  // That is for module.vendor-stack.
  }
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

bool has_stock_rpcrdma(const host::KernelModules& kernel) { return kernel.file_of("rpcrdma").starts_with("kernel/"); }

void check_next_kernel(const Case& about, Findings& out) {
  const config::MountRequest* multipath = first_of(
      about.host.requests.or_empty().requests, [](const auto& each) { return each.options.needs_multipath_client(); });
  for (const host::KernelModules& kernel : about.host.newer_kernels) {
    const std::string rebuild = shell_command({"dkms", "autoinstall", "-k", kernel.release});
    if (multipath != nullptr && about.host.modules->is_vendors("sunrpc") && !kernel.is_vendors("sunrpc")) {
      out.warn("Linux {} is installed without the multipath client, so {} will not mount once that kernel boots.",
               kernel.release, multipath->path)
          .seen(kernel.index, kernel.file_of("sunrpc"))
          .seen(multipath->line)
          .advise("Build and install the vendor's client for that kernel before you boot it. If DKMS builds it, run:")
          .run(rebuild);
    } else if (kernel.mixes_stacks() || kernel.has_dummy_rpcrdma() || kernel.file_of("rpcrdma").empty()) {
      host::Distribution next = about.host.distribution;
      next.kernel_release = kernel.release;
      out.warn("Linux {} is installed, and has no rpcrdma that {}.", kernel.release,
               kernel.has_dummy_rpcrdma() ? "works, but only the vendor's dummy" : "can load")
          .seen(kernel.index, kernel.file_of("ib_core") + " " + kernel.file_of("rpcrdma"))
          .advise("Install or build the modules of that kernel before you boot it.")
          .run(has_stock_rpcrdma(*about.host.modules) ? next.install_command(Package::kernel_modules) : rebuild);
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

void check_programs(const Case& about, Findings& out) {
  const survey::Survey& host = about.host;
  if (!host.knows_programs) {
    throw cannot_test("the saved tree does not say which programs are installed");
  }
  if (about.is_server && !host.has_exportfs && (host.has_ganesha || host.owner == survey::Owner::container)) {
    out.pass("The NFS server runs without this host's nfs-utils, as Ganesha or a container does.")
        .seen("exportfs", "absent");
  } else if (about.is_server && !host.has_exportfs && !(about.is_client && host.has_mount_nfs)) {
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
          {"module.next-kernel", "the newer kernels", any, check_next_kernel},
          {"module.operator", "the driver container", any, check_operator},
          {"module.nfs-utils", "nfs-utils", any, check_programs}};
}

}  // namespace nfsordma::doctor
