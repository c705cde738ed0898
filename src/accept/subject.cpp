#include "accept/subject.h"

#include <fcntl.h>

#include "base/files.h"
#include "host/mount_table.h"
#include "trial/settle.h"

namespace nfsordma::accept {
namespace {

std::string resolve_operand(const std::string& path) {
  // A mount point needs no lookup, which a dead server would hold up.
  if (path.starts_with('/') &&
      host::mount_at(host::read_mount_table(), normal_path(path)).value_or(host::Mounted{}).is_nfs()) {
    return normal_path(path);
  }
  return run_isolated([&](Heartbeat& heartbeat) {
    heartbeat.begin("opening " + path, mount::mount_timeout);
    if (!unless(ENOENT, [&] { open_file(path + "/.", O_PATH); })) {  // Triggers its automount.
      throw bad_input("there is no directory " + path, "accept takes a mount point, or HOST:/EXPORT.");
    }
    return resolve_path(path);
  });
}

}  // namespace

Subject::Subject(const Request& request) : target_(request.target) {
  if (const auto name = ExportName::match(request.operand)) {
    name_ = *name;
    address_ = resolve(name_.host);
    options_ = host::MountOptions(request.options);
    if (options_.protocol().value_or("rdma") != "rdma") {
      throw bad_input("accept is for mounts over RDMA, and --mount asks for " + options_.protocol().value_or(""));
    }
    options_.set_transport(Transport::rdma, false);
    options_.remove({"hard"});  // Only the failover's mount is hard.
    if (!options_.has("nolock")) {
      options_.set("lock");
    }
    target_.source = {name_, address_, mount::Spec::parse(options_.text())};
    return;
  }
  const std::string path = resolve_operand(request.operand);
  const auto mounted = host::mount_holding(host::read_mount_table(), path);
  if (!mounted || !mounted->is_nfs()) {
    throw bad_input(request.operand + " is not on an NFS mount", "accept takes a mount point, or HOST:/EXPORT.");
  }
  if (!request.options.empty()) {
    throw bad_input("--mount does not apply to a path, which is already mounted; give HOST:/EXPORT");
  }
  mount_point_ = mounted->path;
  options_ = mounted->options;
  address_ = resolve(options_.value("addr").value_or(""));
  // Docker leaves the host out.
  name_ = ExportName::match(mounted->source).value_or(ExportName{address_.host(), mounted->source.substr(1)});
  target_.path = mounted->path;
  target_.expected = Transport::rdma;
  target_.subdirectory =
      target::parse_subdirectory("./" + path.substr(mounted->path.size()) + "/" + target_.subdirectory);
}

host::MountOptions Subject::settle() {
  if (target_.source) {
    target_ = trial::agree_on_version(target_);
    target::Target top = target_;
    top.subdirectory.clear();
    return host::MountOptions(run_isolated(
        [&](Heartbeat& heartbeat) { return target::OpenTarget(top, heartbeat).options().value().text(); }));
  }
  return options_;
}

host::MountOptions Subject::options_for(Transport transport, const std::string& version) const {
  host::MountOptions options;
  for (const char* name :
       {"sec", "rsize", "wsize", "noacl", "nocto", "noac", "lookupcache", "noresvport", "nolock", "local_lock"}) {
    if (options_.has(name) && options_.value(name) != "none") {
      options.set(name, options_.value(name));
    }
  }
  if (options_.has("port") && options_.protocol() == name_of(transport)) {
    options.set("port", options_.value("port"));
  }
  if (!options.has("nolock") && !options.has("local_lock")) {
    options.set("lock");
  }
  options.set_transport(transport, false);
  options.set_version(version);
  return options;
}

target::Target Subject::over(Transport transport, const std::string& version) const {
  target::Target target = target_;
  target.path.clear();
  target.source = {name_, address_, mount::Spec::parse(options_for(transport, version).text())};
  return target;
}

std::unique_ptr<Peer> Subject::start_peer_over(Transport transport, const std::string& directory,
                                               const std::string& version,
                                               const std::optional<remote::SshTarget>& host) const {
  // It is the judge, so it has none of the options that weaken a mount.
  host::MountOptions options = options_for(transport, version);
  options.remove({"nolock", "local_lock", "nocto", "noacl", "lookupcache", "rsize", "wsize"});
  options.set("lock");
  // A name may lead to another of the server's nodes each time. Kerberos needs it, though.
  const bool keeps_name = host || options.has_kerberos();
  const ExportName name{keeps_name ? name_.host : address_.host(), name_.path};
  return std::make_unique<Peer>(PeerRequest{name, options.text(), target_.inside(directory)}, host);
}

std::unique_ptr<Peer> Subject::start_peer(const std::string& directory, const std::string& version,
                                          const std::optional<remote::SshTarget>& host) const {
  if (!host && peer_transports_.try_emplace(version, Transport::tcp).first->second == Transport::tcp) {
    try {
      return start_peer_over(Transport::tcp, directory, version);
    } catch (const Error&) {
      peer_transports_[version] = Transport::rdma;
    }
  }
  return start_peer_over(Transport::rdma, directory, version, host);
}

}  // namespace nfsordma::accept
