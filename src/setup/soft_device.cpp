#include "setup/soft_device.h"

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"

namespace nfsordma::setup {
namespace {

constexpr Duration reply_timeout = 20s;

using Fill = std::function<void(nlmsghdr*)>;
using OnReply = std::function<void(const nlmsghdr*)>;

// One request, and every reply up to the acknowledgement or the end of the dump.
void exchange(unsigned command, unsigned flags, const std::string& action, const Fill& fill, OnReply on_reply = {}) {
  const Handle<mnl_socket, ::mnl_socket_close> socket(non_null(::mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC), action));
  check(::mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID), action);

  alignas(nlmsghdr) std::array<char, 32_KiB> buffer{};
  nlmsghdr* request = ::mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = static_cast<std::uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));
  request->nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags);
  fill(request);
  check(::mnl_socket_sendto(socket.get(), request, request->nlmsg_len), action);

  const mnl_cb_t deliver = [](const nlmsghdr* reply, void* receiver) noexcept {
    (*static_cast<OnReply*>(receiver))(reply);
    return MNL_CB_OK;
  };
  const Deadline deadline(reply_timeout);
  for (int status = MNL_CB_OK; status == MNL_CB_OK;) {
    check_code(wait_readable(::mnl_socket_get_fd(socket.get()), deadline) ? 0 : ETIMEDOUT, action);
    const auto size =
        static_cast<std::size_t>(check(::mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size()), action));
    status = check(::mnl_cb_run(buffer.data(), size, 0, 0, on_reply ? deliver : nullptr, &on_reply), action);
  }
}

std::vector<const nlattr*> attributes_in(const void* start, std::size_t size) {
  std::vector<const nlattr*> found;
  const char* end = static_cast<const char*>(start) + size;
  for (const auto* attribute = static_cast<const nlattr*>(start);
       ::mnl_attr_ok(attribute, static_cast<int>(end - reinterpret_cast<const char*>(attribute)));
       attribute = ::mnl_attr_next(attribute)) {
    found.push_back(attribute);
  }
  return found;
}

std::vector<const nlattr*> attributes_of(const nlmsghdr* message) {
  return attributes_in(::mnl_nlmsg_get_payload(message), ::mnl_nlmsg_get_payload_len(message));
}

std::vector<const nlattr*> attributes_of(const nlattr* nest) {
  return nest == nullptr ? std::vector<const nlattr*>()
                         : attributes_in(::mnl_attr_get_payload(nest), ::mnl_attr_get_payload_len(nest));
}

const nlattr* find_attribute(const auto* parent, std::uint16_t type, mnl_attr_data_type format) {
  for (const nlattr* attribute : attributes_of(parent)) {
    if (::mnl_attr_get_type(attribute) == type && ::mnl_attr_validate(attribute, format) == 0) {
      return attribute;
    }
  }
  return nullptr;
}

std::optional<std::uint32_t> index_of(const std::string& name) {
  std::optional<std::uint32_t> found;
  exchange(
      RDMA_NLDEV_CMD_GET, NLM_F_DUMP, "list the RDMA devices", [](nlmsghdr* /*request*/) {},
      [&](const nlmsghdr* device) {
        const nlattr* its_name = find_attribute(device, RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING);
        const nlattr* its_index = find_attribute(device, RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32);
        if (its_name != nullptr && its_index != nullptr && name == ::mnl_attr_get_str(its_name)) {
          found = ::mnl_attr_get_u32(its_index);
        }
      });
  return found;
}

}  // namespace

void add_rdma_link(const std::string& name, const std::string& driver, const std::string& netdev) {
  exchange(RDMA_NLDEV_CMD_NEWLINK, NLM_F_ACK, "add the RDMA device " + name + " to " + netdev, [&](nlmsghdr* request) {
    ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, name.c_str());
    ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, driver.c_str());
    ::mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, netdev.c_str());
  });
}

unsigned count_rdma_connections(const std::string& name) {
  constexpr std::uint8_t reliable_connected = 2;  // IB_QPT_RC
  unsigned count = 0;
  if (const auto index = index_of(name)) {
    exchange(
        RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP, "list the connections of " + name,
        [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); },
        [&](const nlmsghdr* reply) {
          for (const nlattr* pair : attributes_of(find_attribute(reply, RDMA_NLDEV_ATTR_RES_QP, MNL_TYPE_NESTED))) {
            const nlattr* type = find_attribute(pair, RDMA_NLDEV_ATTR_RES_TYPE, MNL_TYPE_U8);
            count += type != nullptr && ::mnl_attr_get_u8(type) == reliable_connected ? 1U : 0U;
          }
        });
  }
  return count;
}

void delete_rdma_link(const std::string& name) {
  if (const auto index = index_of(name)) {
    exchange(RDMA_NLDEV_CMD_DELLINK, NLM_F_ACK, "delete the RDMA device " + name,
             [&](nlmsghdr* request) { ::mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *index); });
  }
}

}  // namespace nfsordma::setup
