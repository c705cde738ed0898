#pragma once

#include "accept/acceptance.h"
#include "accept/peer.h"

namespace nfsordma::accept {

// What is being accepted, and the other mounts that lead to the same directory.
class Subject {
 public:
  // Throws if the operand is neither an export nor on an NFS mount.
  explicit Subject(const Request& request);

  const ExportName& export_name() const { return name_; }
  const Address& address() const { return address_; }
  std::uint16_t port() const { return over(Transport::rdma, "3").source->spec.port; }
  // Absent for an export.
  const std::optional<std::string>& mount_point() const { return mount_point_; }

  // The host's mount, or a private one with the admin's options. It holds the scratch directory.
  const target::Target& target() const { return target_; }

  // Mounts an export once, and returns the options that the kernel has given it. Later mounts get its version.
  host::MountOptions settle();

  // A private mount with the same security, sizes and caching, on one connection.
  target::Target over(Transport transport, const std::string& version) const;

  // For `directory`. A private mount shares its NFS client with any mount of the same version and transport, so the
  // second client takes TCP if it can.
  std::unique_ptr<Peer> start_peer(const std::string& directory, const std::string& version,
                                   const std::optional<remote::SshTarget>& host = {}) const;
  std::unique_ptr<Peer> start_peer_over(Transport transport, const std::string& directory, const std::string& version,
                                        const std::optional<remote::SshTarget>& host = {}) const;

 private:
  host::MountOptions options_for(Transport transport, const std::string& version) const;

  ExportName name_;
  Address address_;
  host::MountOptions options_;
  std::optional<std::string> mount_point_;
  target::Target target_;
  mutable std::map<std::string, Transport> peer_transports_;  // That have worked, by version.
};

}  // namespace nfsordma::accept
