#pragma once

#include <cstdint>
#include <map>
#include <string>

// What `ethtool` shows of an interface. Both functions throw if its driver does not tell.
namespace nfsordma::host {

// Whether the port obeys pause frames, and sends them. They stop every priority at once.
struct GlobalPause {
  bool receives = false;
  bool sends = false;

  bool operator==(const GlobalPause&) const = default;

  static void fields(auto& self, auto& field) {
    field("rx", self.receives);
    field("tx", self.sends);
  }
};

GlobalPause ask_for_pause(const std::string& netdev);

// `ethtool -S`
std::map<std::string, std::uint64_t> ask_for_statistics(const std::string& netdev);

}  // namespace nfsordma::host
