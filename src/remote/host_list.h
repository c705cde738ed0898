#pragma once

#include <string>
#include <vector>

namespace nfsordma::remote {

inline constexpr std::size_t most_hosts = 256;

// The value of --hosts: "a,b,root@c", or the path of a file that lists them. Each comes once, in the order given.
std::vector<std::string> read_host_list(const std::string& text);

}  // namespace nfsordma::remote
