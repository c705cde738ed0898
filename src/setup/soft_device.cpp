#include "setup/soft_device.h"

#include <rdma/rdma_netlink.h>

#include "host/rdma_netlink.h"

namespace nfsordma::setup {

using host::rdma_request;

void add_rdma_link(const std::string& name, const std::string& driver, const std::string& netdev) {
  host::exchange(rdma_request(RDMA_NLDEV_CMD_NEWLINK, NLM_F_ACK, "add the RDMA device " + name + " to " + netdev),
                 [&](nlmsghdr* request) {
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, name.c_str());
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, driver.c_str());
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, netdev.c_str());
                 });
}

void delete_rdma_link(const std::string& name) {
  if (const auto index = host::rdma_device_index(name)) {
    host::exchange(rdma_request(RDMA_NLDEV_CMD_DELLINK, NLM_F_ACK, "delete the RDMA device " + name),
                   [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); });
  }
}

}  // namespace nfsordma::setup
