#pragma once

#include <string>
#include <vector>

#include "config/mount_requests.h"

// The mounts that a container engine or a cloud makes when it needs them.
namespace nfsordma::config {

// "Kubernetes", by the mount point. Empty for a mount that is the admin's own.
std::string owner_of_mount(const std::string& path);

// Adds what the volumes at these mount points ask for, where the host has that on disk: Docker's options, and the
// PersistentVolumes in the manifests of k3s and RKE2.
void add_volumes(MountRequests& requests, const host::Tree& tree, const std::vector<std::string>& mount_points);

}  // namespace nfsordma::config
