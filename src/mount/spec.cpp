#include "mount/spec.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/enum.h"
#include "base/error.h"
#include "base/text.h"

namespace nfsordma::mount {
namespace {

struct Refusal {
  const char* option;
  const char* reason;
};

constexpr std::array refusals{
    Refusal{"hard", "test mounts are soft, so that a dead server cannot hang the run"},
    Refusal{"sharecache", "a test mount needs counters of its own"},
    Refusal{"ro", "the test writes in a scratch directory"},
    Refusal{"addr", "the address comes from HOST:/EXPORT"},
    Refusal{"remount", "a test makes a mount of its own"},
    Refusal{"bind", "a test makes a mount of its own"},
    Refusal{"rbind", "a test makes a mount of its own"},
    Refusal{"move", "a test makes a mount of its own"},
};

Transport transport_of(const host::MountOptions& options) {
  const std::string protocol = options.protocol().value_or("tcp");
  const auto transport = from_name<Transport>(protocol);
  if (!transport) {
    throw bad_input(fmt::format("the transport must be tcp or rdma, not '{}'", protocol));
  }
  return *transport;
}

std::optional<std::string> version_of(const host::MountOptions& options) {
  auto version = options.version();
  if (version && !is_one_of(*version, {"3", "4", "4.0", "4.1", "4.2"})) {
    throw bad_input(fmt::format("the NFS version must be 3, 4.0, 4.1 or 4.2, not '{}'", *version));
  }
  return version;
}

}  // namespace

Spec Spec::parse(const std::string& text) {
  if (words(text).size() > 1) {
    throw bad_input(fmt::format("the mount options '{}' hold a space", text), "Separate them with commas alone.");
  }
  const host::MountOptions options{std::string(trim(text))};
  for (const auto& [option, reason] : refusals) {
    if (options.has(option)) {
      throw bad_input(fmt::format("leave out the mount option '{}': {}", option, reason));
    }
  }
  const Transport transport = transport_of(options);
  const unsigned port = options.number("port", 0, 65535).value_or(0);
  return {.options = options,
          .transport = transport,
          .version = version_of(options),
          .connections = options.number("nconnect", 1, 16).value_or(1),
          .port = port == 0 ? default_port(transport) : static_cast<std::uint16_t>(port)};
}

host::MountOptions kernel_options(const Source& source, const std::string& version, Duration timeout) {
  host::MountOptions options = source.spec.options;
  const auto by_default = [&](const std::string& name, const std::string& value) {
    if (!options.has(name)) {
      options.set(name, value);
    }
  };
  options.remove({"bg", "fg", "retry"});  // These are for mount.nfs, which is not involved.
  options.set_version(version);
  options.set_transport(source.spec.transport, source.address.is_ipv6());
  options.set("port", std::to_string(source.spec.port));
  options.set("addr", source.address.host());
  options.set("nosharecache");
  if (!options.has("softerr")) {
    options.set("soft");
  }
  // Two tries of `timeo` tenths of a second each.
  by_default("timeo", std::to_string(std::clamp<Duration::rep>(timeout / 200ms, 1, 6000)));
  by_default("retrans", "1");
  if (version == "3") {
    options.set("nolock");  // No lock is ever taken, so lockd and statd need not run.
    by_default("mountproto", source.address.is_ipv6() ? "tcp6" : "tcp");
  }
  return options;
}

}  // namespace nfsordma::mount
