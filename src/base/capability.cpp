#include "base/capability.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/files.h"
#include "base/text.h"

namespace nfsordma {
namespace {

// The initial namespace maps every user id to itself (user_namespaces(7)).
bool is_in_first_user_namespace() {
  const auto map = read_attribute("/proc/self/uid_map");
  return !map || words(*map) == std::vector<std::string_view>{"0", "0", "4294967295"};
}

}  // namespace

bool has_capability(unsigned capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return is_in_first_user_namespace() && ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(CAP_TO_INDEX(capability)).effective & 1U << capability % 32) != 0;
}

}  // namespace nfsordma
