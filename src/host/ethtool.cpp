#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

// The ioctl, because ethtool's netlink has no driver statistics, and RHEL 8 and Linux 5.4 may lack it altogether.
void call_ethtool(const std::string& netdev, void* command) {
  const char* action = "ask the driver of";
  const Fd socket(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), action, netdev));
  ifreq request{};
  netdev.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  check(::ioctl(socket.get(), SIOCETHTOOL, &request), action, netdev);
}

// A command's header, and then as many items as the kernel has by now. It ignores the length that it is given, and a
// change of the card's channels can add thousands, so there is room for far more.
template <class Item>
std::vector<Item> ask_for_list(const std::string& netdev, std::vector<std::uint32_t> words, std::size_t expected) {
  const std::size_t header = words.size();
  words.resize(header + (expected + 16384) * sizeof(Item) / sizeof(std::uint32_t));
  call_ethtool(netdev, words.data());
  if (words[header - 1] != expected) {
    throw cannot_test("the statistics of " + netdev + " changed while they were read");
  }
  std::vector<Item> items(expected);
  std::memcpy(items.data(), &words[header], expected * sizeof(Item));
  return items;
}

}  // namespace

GlobalPause ask_for_pause(const std::string& netdev) {
  ethtool_pauseparam pause{.cmd = ETHTOOL_GPAUSEPARAM};
  call_ethtool(netdev, &pause);
  return {pause.rx_pause != 0, pause.tx_pause != 0};
}

std::map<std::string, std::uint64_t> ask_for_statistics(const std::string& netdev) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  call_ethtool(netdev, &driver);
  const std::uint32_t count = driver.n_stats;
  if (count == 0) {
    return {};
  }
  const auto names =
      ask_for_list<std::array<char, ETH_GSTRING_LEN>>(netdev, {ETHTOOL_GSTRINGS, ETH_SS_STATS, count}, count);
  const auto values = ask_for_list<std::uint64_t>(netdev, {ETHTOOL_GSTATS, count}, count);
  std::map<std::string, std::uint64_t> statistics;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view name(names[index].data(), names[index].size());
    statistics.emplace(trim(split_once(name, '\0').first), values[index]);
  }
  return statistics;
}

}  // namespace nfsordma::host
