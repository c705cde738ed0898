#pragma once

#include <string>

// What `rdma link add` and `rdma link delete` do, through the kernel's RDMA netlink interface.
namespace nfsordma::setup {

void add_rdma_link(const std::string& name, const std::string& driver, const std::string& netdev);

// Does nothing if there is no such device.
void delete_rdma_link(const std::string& name);

}  // namespace nfsordma::setup
