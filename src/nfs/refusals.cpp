#include "nfs/refusals.h"

#include <fmt/core.h>

#include "base/socket.h"
#include "base/text.h"
#include "nfs/mountd.h"
#include "rpc/wire.h"

namespace nfsordma::nfs {
namespace {

constexpr std::size_t most_exports_shown = 8;

std::string what_it_exports(const Address& server) {
  std::vector<std::string> shown;
  try {
    for (const ListedExport& listed : list_exports(server, 3s)) {
      shown.push_back(listed.clients.empty() ? listed.path
                                             : fmt::format("{} (to {})", listed.path, join(listed.clients, ", ")));
    }
  } catch (const Error&) {
    return "On the server, `exportfs -v` lists the exports.";
  }
  if (shown.size() > most_exports_shown) {
    shown[most_exports_shown] = fmt::format("and {} more", shown.size() - most_exports_shown);
    shown.resize(most_exports_shown + 1);
  }
  return shown.empty() ? "It exports nothing." : fmt::format("It exports {}.", join(shown, ", "));
}

}  // namespace

Error no_listener(const Address& server, Transport transport) {
  const std::string port = server.port() == default_port(transport) ? "" : fmt::format(" --port {}", server.port());
  return {Exit::cannot_test, fmt::format("no NFS server listens on {} at {}", title_of(transport), server.text()),
          transport == Transport::rdma ? fmt::format("On the server, run: nfsordma setup server{} --temporary", port)
                                       : "On the server, run: systemctl start nfs-server",
          ECONNREFUSED};
}

Error not_exported(const ExportName& name, const Address& server) {
  const std::string source = source_address_for(server).host();
  return {Exit::bad_input,
          fmt::format("cannot open {}: the server does not export that path to {}", name.text(), source),
          fmt::format("{} To add this one, run on the server: nfsordma setup server {} --clients {} --temporary",
                      what_it_exports(server), shell_word(name.path), source),
          ENOENT};
}

Error explain_refusal(const Error& error, const Settings& settings) {
  const bool denied = error.code() == EACCES || error.code() == EPERM;
  // MOUNT always runs over TCP. Over RDMA, Linux takes every port for a reserved one.
  if (denied && (settings.transport == Transport::tcp || settings.version == Version::v3) &&
      !rpc::may_use_reserved_port()) {
    return {
        Exit::cannot_test,
        fmt::format("the server refuses {}, as it normally does unless the client sends from a reserved port, and this "
                    "user may not use one",
                    settings.name.text()),
        "Run as root or with CAP_NET_BIND_SERVICE, or use NFS 4.1 over RDMA, which needs neither on a Linux server.",
        EACCES};
  }
  return (denied && error.fix().empty()) || error.code() == ENOENT || error.code() == ENOTDIR
             ? not_exported(settings.name, settings.address)
             : error;
}

}  // namespace nfsordma::nfs
