#include "host/netlink.h"

#include <array>

#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"

namespace nfsordma::host {
namespace {

constexpr Duration netlink_timeout = 20s;

Attributes attributes_between(const void* start, const void* end) {
  const auto bytes_from = [&](const nlattr* attribute) {
    return static_cast<int>(static_cast<const char*>(end) - reinterpret_cast<const char*>(attribute));
  };
  Attributes found;
  for (const auto* next = static_cast<const nlattr*>(start); ::mnl_attr_ok(next, bytes_from(next));
       next = ::mnl_attr_next(next)) {
    found.push_back(next);
  }
  return found;
}

}  // namespace

void exchange(const NetlinkRequest& request, const std::function<void(nlmsghdr*)>& fill,
              std::function<void(const nlmsghdr*)> on_reply) {
  const std::string& action = request.action;
  const Handle<mnl_socket, ::mnl_socket_close> socket(
      non_null(::mnl_socket_open2(request.protocol, SOCK_CLOEXEC), action));
  check(::mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID), action);

  alignas(nlmsghdr) std::array<char, 32_KiB> buffer{};
  nlmsghdr* message = ::mnl_nlmsg_put_header(buffer.data());
  message->nlmsg_type = static_cast<std::uint16_t>(request.type);
  message->nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | request.flags);
  fill(message);
  check(::mnl_socket_sendto(socket.get(), message, message->nlmsg_len), action);

  const mnl_cb_t deliver = [](const nlmsghdr* reply, void* receiver) noexcept {
    (*static_cast<decltype(on_reply)*>(receiver))(reply);
    return MNL_CB_OK;
  };
  const Deadline deadline(netlink_timeout);
  for (int status = MNL_CB_OK; status == MNL_CB_OK;) {
    check_code(wait_readable(::mnl_socket_get_fd(socket.get()), deadline) ? 0 : ETIMEDOUT, action);
    const auto size =
        static_cast<std::size_t>(check(::mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size()), action));
    status = check(::mnl_cb_run(buffer.data(), size, 0, 0, on_reply ? deliver : nullptr, &on_reply), action);
  }
}

Attributes attributes_of(const nlmsghdr* message, std::size_t header_size) {
  return attributes_between(::mnl_nlmsg_get_payload_offset(message, header_size),
                            ::mnl_nlmsg_get_payload_tail(message));
}

Attributes attributes_of(const nlattr* nest) {
  if (nest == nullptr) {
    return {};
  }
  const auto* start = static_cast<const char*>(::mnl_attr_get_payload(nest));
  return attributes_between(start, start + ::mnl_attr_get_payload_len(nest));
}

const nlattr* find_attribute(const Attributes& attributes, std::uint16_t type, mnl_attr_data_type format) {
  for (const nlattr* attribute : attributes) {
    if (::mnl_attr_get_type(attribute) == type && ::mnl_attr_validate(attribute, format) == 0) {
      return attribute;
    }
  }
  return nullptr;
}

}  // namespace nfsordma::host
