#pragma once

#include <libmnl/libmnl.h>

#include <functional>
#include <string>
#include <vector>

namespace nfsordma::host {

struct NetlinkRequest {
  int protocol = 0;
  unsigned type = 0;
  unsigned flags = NLM_F_ACK;
  std::string action;  // For an error's message.
};

// Sends one request, and hands over every reply up to the acknowledgement or the end of the dump. `on_reply` must not
// throw.
void exchange(const NetlinkRequest& request, const std::function<void(nlmsghdr*)>& fill,
              std::function<void(const nlmsghdr*)> on_reply = {});

using Attributes = std::vector<const nlattr*>;

// Those after the protocol's own header.
Attributes attributes_of(const nlmsghdr* message, std::size_t header_size = 0);
Attributes attributes_of(const nlattr* nest);  // Null has none.

// Null if there is none of that type and format.
const nlattr* find_attribute(const Attributes& attributes, std::uint16_t type, mnl_attr_data_type format);

}  // namespace nfsordma::host
