#include "setup/soft_device.h"

#include <rdma/rdma_netlink.h>

#include <optional>

#include "host/netlink.h"

namespace nfsordma::setup {
namespace {

using host::attributes_of;
using host::find_attribute;

host::NetlinkRequest rdma_request(unsigned command, unsigned flags, const std::string& action) {
  return {NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags, action};
}

std::optional<std::uint32_t> index_of(const std::string& name) {
  std::optional<std::uint32_t> found;
  host::exchange(
      rdma_request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, "list the RDMA devices"), [](nlmsghdr* /*request*/) {},
      [&](const nlmsghdr* device) {
        const nlattr* its_name = find_attribute(attributes_of(device), RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING);
        const nlattr* its_index = find_attribute(attributes_of(device), RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32);
        if (its_name != nullptr && its_index != nullptr && name == ::mnl_attr_get_str(its_name)) {
          found = ::mnl_attr_get_u32(its_index);
        }
      });
  return found;
}

}  // namespace

void add_rdma_link(const std::string& name, const std::string& driver, const std::string& netdev) {
  host::exchange(rdma_request(RDMA_NLDEV_CMD_NEWLINK, NLM_F_ACK, "add the RDMA device " + name + " to " + netdev),
                 [&](nlmsghdr* request) {
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, name.c_str());
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, driver.c_str());
                   ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, netdev.c_str());
                 });
}

unsigned count_rdma_connections(const std::string& name) {
  constexpr std::uint8_t reliable_connected = 2;  // IB_QPT_RC
  unsigned count = 0;
  if (const auto index = index_of(name)) {
    host::exchange(
        rdma_request(RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP, "list the connections of " + name),
        [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); },
        [&](const nlmsghdr* reply) {
          const nlattr* pairs = find_attribute(attributes_of(reply), RDMA_NLDEV_ATTR_RES_QP, MNL_TYPE_NESTED);
          for (const nlattr* pair : attributes_of(pairs)) {
            const nlattr* type = find_attribute(attributes_of(pair), RDMA_NLDEV_ATTR_RES_TYPE, MNL_TYPE_U8);
            count += type != nullptr && ::mnl_attr_get_u8(type) == reliable_connected ? 1U : 0U;
          }
        });
  }
  return count;
}

void delete_rdma_link(const std::string& name) {
  if (const auto index = index_of(name)) {
    host::exchange(rdma_request(RDMA_NLDEV_CMD_DELLINK, NLM_F_ACK, "delete the RDMA device " + name),
                   [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); });
  }
}

}  // namespace nfsordma::setup
