#include "doctor/rule.h"

namespace nfsordma::doctor {
namespace {

// What a default link test, or the native client with several jobs, pins.
constexpr std::uint64_t ample_memlock = 256_MiB;

// `verify` needs neither the device nor the network, so their lack is a failure only where a probe was asked for.
Status weight_of_lack(const Case& about) { return about.own_probe() != nullptr ? Status::fail : Status::warn; }

const host::UserSpace::Access& access_of(const Case& about) {
  const auto& access = about.host.user_space->access;
  if (!access) {
    throw cannot_test("the saved tree does not say");
  }
  return *access;
}

void check_container_device(const Case& about, Findings& out) {
  if (about.host.ports->empty()) {
    return;
  }
  if (const std::string& why = access_of(about).closed_device; why.empty()) {
    out.pass("This container can open the RDMA devices.").seen("/dev/infiniband", "open");
  } else {
    out.add(weight_of_lack(about),
            "This container cannot open the RDMA devices, which link, the probe and the native client need.")
        .seen("/dev/infiniband", why)
        .advise(
            "Start the container with --device /dev/infiniband. In Kubernetes, use an RDMA device plugin, or a "
            "privileged pod.");
  }
}

void check_container_network(const Case& about, Findings& out) {
  if (about.host.ports->empty()) {
    return;
  }
  // An interface with no address is another rule's matter, unless it is some other namespace's.
  const bool sees_port = any_of(*about.host.interfaces, [&](const host::Interface& each) {
    return about.host.port_of(each.name) != nullptr &&
           !(about.host.in_other_network_namespace && about.host.addresses_of(each.name).empty());
  });
  const bool is_software = all_of(*about.host.ports, [](const auto& port) { return port.is_software(); });
  if (sees_port && !(is_software && about.host.in_other_network_namespace)) {
    out.pass("This container has the interface of an RDMA port.").seen("/sys/class/net", "has such an interface");
  } else {
    out.add(weight_of_lack(about),
            "This container has no interface of an RDMA port, so nothing in it can connect over RDMA.")
        .seen("/sys/class/net", "has no such interface")
        .advise("Use host networking: --network host, or in Kubernetes hostNetwork: true.")
        .advise(is_software ? "Software RDMA works only with host networking."
                            : "Or give the container a virtual function.");
  }
}

void check_container_memlock(const Case& about, Findings& out) {
  if (const auto limit = about.host.user_space->memlock; limit && *limit < ample_memlock) {
    out.warn("This container may lock only {}, and RDMA tests pin all their buffers.", format_bytes(*limit))
        .seen("ulimit -l", std::to_string(*limit / 1_KiB))
        .advise("Start the container as root with --cap-add IPC_LOCK, or with --ulimit memlock=-1.");
  } else {
    out.pass("This container may lock enough memory.")
        .seen("ulimit -l", limit ? std::to_string(*limit / 1_KiB) : "does not apply");
  }
}

void check_container_capabilities(const Case& about, Findings& out) {
  const host::UserSpace::Access& access = access_of(about);
  if (!access.may_bind_reserved_ports) {
    out.warn(
           "This container lacks CAP_NET_BIND_SERVICE, so most servers refuse its user-space clients over TCP and "
           "NFSv3.")
        .seen("capget", "no CAP_NET_BIND_SERVICE")
        .advise("Start the container as root with --cap-add NET_BIND_SERVICE, or use NFS 4.1 over RDMA.");
  }
  if (!access.may_mount) {
    out.warn("This container lacks CAP_SYS_ADMIN, so compare and io cannot mount an export for the kernel's client.")
        .seen("capget", "no CAP_SYS_ADMIN")
        .advise("Start the container as root with --cap-add SYS_ADMIN, or use --client native.");
  }
  if (out.empty()) {
    out.pass("This container may mount, and use reserved ports.").seen("capget", "CAP_SYS_ADMIN, CAP_NET_BIND_SERVICE");
  }
}

}  // namespace

std::vector<Rule> container_rules() {
  using enum Rule::For;
  return {{"container.device", "the container's devices", container, check_container_device},
          {"container.network", "the container's network", container, check_container_network},
          {"container.memlock", "the container's memlock limit", container, check_container_memlock},
          {"container.capability", "the container's capabilities", container, check_container_capabilities}};
}

}  // namespace nfsordma::doctor
