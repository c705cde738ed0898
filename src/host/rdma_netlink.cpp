#include "host/rdma_netlink.h"

#include <rdma/rdma_netlink.h>

namespace nfsordma::host {
namespace {

// The kernel's own numbers, which no header for user space has.
constexpr std::uint8_t gsi_type = 1;                 // IB_QPT_GSI
constexpr std::uint8_t reliable_connected_type = 2;  // IB_QPT_RC
constexpr std::uint8_t error_state = 6;              // IB_QPS_ERR

void add_queue_pair(QueuePairs& pairs, const Attributes& pair) {
  const auto is = [&](std::uint16_t type, std::uint8_t value) {
    const nlattr* found = find_attribute(pair, type, MNL_TYPE_U8);
    return found != nullptr && ::mnl_attr_get_u8(found) == value;
  };
  if (is(RDMA_NLDEV_ATTR_RES_TYPE, gsi_type)) {
    pairs.gsi_has_failed = is(RDMA_NLDEV_ATTR_RES_STATE, error_state);
  } else if (is(RDMA_NLDEV_ATTR_RES_TYPE, reliable_connected_type)) {
    ++pairs.connections;
    if (find_attribute(pair, RDMA_NLDEV_ATTR_RES_KERN_NAME, MNL_TYPE_NUL_STRING) != nullptr) {
      ++pairs.kernel_connections;
    }
  }
}

}  // namespace

NetlinkRequest rdma_request(unsigned command, unsigned flags, const std::string& action) {
  return {NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags, action};
}

std::optional<std::uint32_t> rdma_device_index(const std::string& device) {
  std::optional<std::uint32_t> found;
  exchange(
      rdma_request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, "list the RDMA devices"), [](nlmsghdr* /*request*/) {},
      [&](const nlmsghdr* reply) {
        const nlattr* name = find_attribute(attributes_of(reply), RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING);
        const nlattr* index = find_attribute(attributes_of(reply), RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32);
        if (name != nullptr && index != nullptr && device == ::mnl_attr_get_str(name)) {
          found = ::mnl_attr_get_u32(index);
        }
      });
  return found;
}

QueuePairs ask_for_queue_pairs(const std::string& device) {
  QueuePairs pairs;
  if (const auto index = rdma_device_index(device)) {
    exchange(
        rdma_request(RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP, "list the queue pairs of " + device),
        [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); },
        [&](const nlmsghdr* reply) {
          for (const nlattr* pair :
               attributes_of(find_attribute(attributes_of(reply), RDMA_NLDEV_ATTR_RES_QP, MNL_TYPE_NESTED))) {
            add_queue_pair(pairs, attributes_of(pair));
          }
        });
  }
  return pairs;
}

}  // namespace nfsordma::host
