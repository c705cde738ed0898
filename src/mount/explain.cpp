#include "mount/explain.h"

#include <fmt/core.h>

#include "base/files.h"
#include "nfs/refusals.h"

namespace nfsordma::mount {

Error explain_mount_failure(int code, const Source& source) {
  const std::string transport = title_of(source.spec.transport);
  const bool rdma = source.spec.transport == Transport::rdma;
  const auto because = [&](std::string_view cause) {
    return fmt::format("cannot mount {} over {}: {}", source.name.text(), transport, cause);
  };
  switch (code) {
    case ENOENT:
    case EACCES:
    case EPERM:
    case ENOTDIR:
      return nfs::not_exported(source.name, source.address);
    case EPROTONOSUPPORT:
      return cannot_test(because(source.spec.version ? "the server does not offer NFS version " + *source.spec.version
                                                     : "the server offers no NFS version that this kernel has"));
    case ENODEV:
      return cannot_test(because(path_exists("/sys/module/nfs") ? "no RDMA device leads to the server"
                                                                : "this kernel has no NFS client"));
    case EINVAL:
      if (rdma && !path_exists("/sys/module/rpcrdma")) {
        return cannot_test(because("the kernel module rpcrdma cannot be loaded"), "`modprobe rpcrdma` says why.");
      }
      return bad_input(because(fmt::format("the kernel refuses the options '{}'", source.spec.options.text())),
                       "nfs(5) lists the options, and `dmesg` may name the wrong one.");
    case EPROTO:
      return cannot_test(because("the route to the server does not leave by an RDMA device"),
                         "Use the address of the server's RDMA port.");
    case ECONNREFUSED:
      return {Exit::cannot_test, because("the server refused the connection"),
              "NFSv3 also needs rpcbind and rpc.mountd, over TCP.", code};
    default:
      return {Exit::cannot_test, because(errno_text(code)), {}, code};
  }
}

}  // namespace nfsordma::mount
