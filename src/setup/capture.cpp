#include "setup/capture.h"

#include <fmt/format.h>

#include "base/isolate.h"
#include "base/ranges.h"
#include "base/text.h"
#include "nfs/ping.h"

namespace nfsordma::setup {
namespace {

constexpr Duration question_timeout = 6s;

struct Rival {
  std::string host;
  std::string path;
  host::MountOptions options;
  std::optional<host::Line> line;  // If it is only asked for.
};

// Whatever could not be found out is empty.
struct ServerIdentity {
  std::string address;
  std::string owner;
  std::string newest_version;

  static void fields(auto& self, auto& field) {
    field("address", self.address);
    field("owner", self.owner);
    field("newest_version", self.newest_version);
  }
};

Json identify(const std::string& host) {
  const Address address = Address::look_up(host);
  ServerIdentity identity{address.host()};
  try {
    const nfs::TransportAddress server{address.with_port(default_port(Transport::tcp)), Transport::tcp,
                                       question_timeout / 2};
    const auto versions = nfs::offered_versions(server);
    identity.newest_version = versions.empty() || versions.back() == nfs::unknown_minor ? "" : versions.back();
    identity.owner = nfs::identify_server(server).owner;
  } catch (const Error&) {
    // Then only its address is known.
  }
  return encode(identity);
}

std::map<std::string, ServerIdentity> identify_all(const std::vector<std::string>& hosts) {
  const auto outcomes =
      run_together(hosts.size(), [&](std::size_t index) { return identify(hosts[index]); }, question_timeout);
  std::map<std::string, ServerIdentity> identities;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    identities[hosts[index]] =
        outcomes[index].error ? ServerIdentity{hosts[index]} : decode<ServerIdentity>(outcomes[index].result);
  }
  return identities;
}

std::vector<Rival> find_rivals(const survey::Survey& host, const std::string& own_path, bool at_boot) {
  std::vector<Rival> rivals;
  for (const mount::NfsMount& mount : host.mounts.or_empty()) {
    rivals.push_back({mount.address(), mount.path(), mount.options});
  }
  for (const config::MountRequest& request : host.requests.or_empty().requests) {
    if (at_boot) {
      rivals.push_back({request.source.host, request.path, request.options, request.line});
    }
  }
  std::erase_if(rivals, [&](const Rival& each) {
    return each.path == own_path || each.options.protocol() == "rdma" || each.options.version() == "3";
  });
  return rivals;
}

// A mount that names no minor version takes the newest that the server has.
std::string settled_version(const host::MountOptions& options, const ServerIdentity& server) {
  const std::string version = options.version().value_or("4");
  const std::string newest = server.newest_version.empty() ? "4.2" : server.newest_version;
  return version == "4" ? newest : version;
}

Error captured_at_boot(const std::string& version, const Rival& rival, const std::vector<host::MountOptions>& others) {
  return check_failed(
      fmt::format(
          "this mount could end up on TCP, because NFS {} keeps one transport for each server, and {} mounts {} "
          "from that server over TCP",
          version, rival.line->where(), rival.path),
      fmt::format("Add proto=rdma to that entry, or mount with another version: --options vers={}",
                  host::free_version(others)));
}

}  // namespace

Error captured_by(const std::string& version, const std::vector<std::string>& paths,
                  const std::vector<host::MountOptions>& others) {
  return check_failed(
      fmt::format("this mount would use TCP, because NFS {} keeps one transport for each server, and {} uses TCP",
                  version,
                  paths.empty() ? "a mount of it that is not visible here" : "the mount at " + join(paths, ", ")),
      fmt::format("Unmount that first, or mount with another version: --options vers={}", host::free_version(others)));
}

void refuse_capture(const survey::Survey& host, const MountExport& step, const Address& server, bool at_boot) {
  const host::MountOptions options = config::with_nfsmount_conf(
      host.requests.or_empty().nfsmount_conf, host::MountOptions(step.options), step.source.host, step.path);
  const std::vector<Rival> rivals = find_rivals(host, step.path, at_boot);
  if (rivals.empty() || options.version() == "3") {
    return;
  }
  std::vector<std::string> hosts{server.host()};
  for (const Rival& rival : rivals) {
    add_once(hosts, rival.host);
  }
  const auto identities = identify_all(hosts);
  const ServerIdentity& ours = identities.at(server.host());
  const std::string version = settled_version(options, ours);
  const Rival* captor = nullptr;
  std::vector<host::MountOptions> others;
  for (const Rival& rival : rivals) {
    const ServerIdentity& theirs = identities.at(rival.host);
    // NFS 4.0 tells servers apart by address.
    if (theirs.address == ours.address || (version != "4.0" && !ours.owner.empty() && theirs.owner == ours.owner)) {
      others.emplace_back().set_version(settled_version(rival.options, ours));
      if (captor == nullptr && version != "3" && others.back().version() == version) {
        captor = &rival;
      }
    }
  }
  if (captor != nullptr) {
    if (ours.newest_version == "4.1") {
      others.emplace_back("vers=4.2");  // What the server lacks is no way out.
    }
    throw captor->line ? captured_at_boot(version, *captor, others) : captured_by(version, {captor->path}, others);
  }
}

mount::Source test_source(const MountExport& step, const Address& server) {
  const host::MountOptions all(step.options);
  host::MountOptions options;
  for (const char* name : {"port", "sec", "nconnect"}) {
    if (all.has(name)) {
      options.set(name, all.value(name));
    }
  }
  options.set_transport(Transport::rdma, server.is_ipv6());
  if (const auto version = all.version()) {
    options.set_version(*version);
  }
  return {step.source, server, mount::Spec::parse(options.text())};
}

}  // namespace nfsordma::setup
