#include "target/fault.h"

#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "doctor/preflight.h"
#include "host/mount_table.h"
#include "nfs/ping.h"
#include "target/open_target.h"

namespace nfsordma::target {
namespace {

std::optional<mount::Source> source_behind(const Target& target) {
  if (target.source || target.client == ClientKind::null) {
    return target.source;
  }
  const host::Mounted mounted = host::mount_holding(host::read_mount_table(), target.text()).value_or(host::Mounted{});
  const auto name = ExportName::match(mounted.source);
  const auto address = Address::parse(mounted.options.value("addr").value_or(""));
  const std::string protocol = mounted.options.protocol().value_or("");
  if (!name || !address || !from_name<Transport>(protocol)) {
    return std::nullopt;
  }
  const std::string port = mounted.options.value("port").value_or("0");
  mount::Spec spec = mount::Spec::parse(fmt::format("proto={},port={}", protocol, port));
  spec.version = mounted.options.version();
  return mount::Source{*name, *address, spec};
}

bool may_use_read_plus(ClientKind client, const mount::Spec& spec) {
  return client == ClientKind::kernel && spec.transport == Transport::tcp &&
         is_one_of(spec.version.value_or(spec.newest), {"4", "4.2"});
}

}  // namespace

bool is_fault_of_path(const Error& error) {
  return contains(std::array{EIO, ETIMEDOUT, ECONNRESET, ECONNREFUSED, ECONNABORTED, ENOTCONN, EHOSTUNREACH,
                             ENETUNREACH, ENETDOWN, ENODEV},
                  error.code());
}

bool server_answers(const Target& target) {
  const auto source = source_behind(target);
  return source &&
         !nfs::offered_versions({source->address.with_port(source->spec.port), source->spec.transport}).empty();
}

Error with_cause(const Error& error, const Target& target) {
  if (error.code() == EACCES && error.fix().empty() && source_behind(target)) {
    return {error.exit(), error.what(), "Check the permissions, and that the export has not been withdrawn.", EACCES};
  }
  if (!is_fault_of_path(error)) {
    return error;
  }
  const auto failed = [&](const std::string& finding, const std::string& fix) {
    return Error(Exit::failed, error.what() + finding, fix, error.code());
  };
  const auto source = source_behind(target);
  if (!source) {
    return failed("", error.fix());
  }
  try {
    doctor::require_path(*source, doctor::Needs::device);
    if (target.source) {
      // The network works, but the export may be gone. The user has already waited out one timeout, so these are short.
      Target root = target;
      root.subdirectory.clear();
      root.timeout = 5s;
      root.open_timeout = 10s;
      run_isolated([&](Heartbeat& heartbeat) { const OpenTarget opened(root, heartbeat); });
    }
  } catch (const Error& cause) {
    return failed(std::string("; afterwards, ") + cause.what(), cause.fix());
  }
  std::string fix = "Look in both hosts' kernel logs for a restart, a lost link or a failing disk.";
  if (error.code() == EIO && may_use_read_plus(target.client, source->spec)) {
    fix +=
        " If only reads fail, try vers=4.1. On NFS 4.2, newer kernels read with READ_PLUS, which NFS-Ganesha before "
        "6.2 answers wrongly.";
  }
  return failed("; afterwards, the server answered again", fix);
}

}  // namespace nfsordma::target
