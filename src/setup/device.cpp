#include <algorithm>

#include <fmt/core.h>

#include "base/deadline.h"
#include "base/files.h"
#include "base/text.h"
#include "host/network.h"
#include "host/rdma_devices.h"
#include "setup/plan.h"
#include "setup/soft_device.h"

namespace nfsordma::setup {
namespace {

constexpr Duration gid_timeout = 15s;

std::vector<Address> addresses_of(const std::string& netdev) {
  std::vector<Address> addresses;
  for (const auto& entry : host::read_interface_addresses()) {
    if (entry.netdev == netdev && !entry.address.host().starts_with("fe80:")) {
      addresses.push_back(entry.address);
    }
  }
  return addresses;
}

// The kernel adds a GID for each of the interface's addresses, some time after the device appears.
bool has_gids(const std::string& netdev) {
  const auto found = host::rdma_port_of(host::read_rdma_devices(), netdev);
  const auto addresses = addresses_of(netdev);
  return found && found->port.state == "ACTIVE" &&
         std::all_of(addresses.begin(), addresses.end(), [&](const Address& address) {
           return std::any_of(found->port.gids.begin(), found->port.gids.end(),
                              [&](const host::Gid& gid) { return gid.is_for(address); });
         });
}

std::string free_name(const std::string& driver) {
  unsigned number = 0;
  while (path_exists(fmt::format("/sys/class/infiniband/{}{}", driver, number))) {
    ++number;
  }
  return driver + std::to_string(number);
}

void require_usable(const std::string& netdev) {
  if (read_attribute(fmt::format("/sys/class/net/{}/uevent", netdev)).value_or("").find("DEVTYPE=vlan") !=
      std::string::npos) {
    throw bad_input(fmt::format("{} is a VLAN, and Soft-RoCE attaches only to the interface beneath one", netdev),
                    "Set it up on that interface. The VLAN's addresses then work too.");
  }
  if (!host::interface_is_up(netdev)) {
    throw cannot_test(fmt::format("{} is down", netdev),
                      fmt::format("Check its cable, and run: {}", shell_command({"ip", "link", "set", netdev, "up"})));
  }
}

}  // namespace

std::string AddSoftDevice::command() const {
  return shell_command({"rdma", "link", "add", name, "type", driver, "netdev", netdev});
}

void AddSoftDevice::apply() const {
  add_rdma_link(name, driver, netdev);
  if (!wait_until(Deadline(gid_timeout), [this] { return has_gids(netdev); })) {
    throw check_failed(fmt::format("{} did not become active with a GID for each address of {} within {}", name, netdev,
                                   format_duration(gid_timeout)));
  }
}

void AddSoftDevice::revert() const {
  const auto found = host::rdma_port_of(host::read_rdma_devices(), netdev);
  if (found && found->device.name == name && found->device.driver == driver) {
    delete_rdma_link(name);
  }
}

Plan plan_rxe(const std::string& netdev) {
  if (!host::interface_exists(netdev)) {
    throw bad_input(fmt::format("there is no network interface '{}'", netdev),
                    "This host has: " + join(list_folder("/sys/class/net"), ", "));
  }
  if (const auto found = host::rdma_port_of(host::read_rdma_devices(), netdev)) {
    if (found->device.driver != "rxe") {
      throw bad_input(
          fmt::format("{} already has the RDMA device {} ({})", netdev, found->device.name, found->device.driver),
          "Use that one: go on with `nfsordma setup server` or `nfsordma setup client`.");
    }
    return {.outcome = fmt::format("{} is a Soft-RoCE device on {}.", found->device.name, netdev)};
  }

  const AddSoftDevice device{"rxe", free_name("rxe"), netdev};
  Plan plan{.outcome = fmt::format("{} is a Soft-RoCE device on {}, active, with a GID for each address.", device.name,
                                   netdev),
            .notes = {"Soft-RoCE travels in UDP port 4791, which both hosts' firewalls must let in."}};
  plan.require([&] { require_usable(netdev); });
  if (addresses_of(netdev).empty()) {
    plan.notes.push_back(fmt::format("{} has no IP address yet. NFS finds an RDMA device by its address.", netdev));
  }
  plan.load_module("rdma_rxe", "rdma_rxe", "Load the Soft-RoCE driver");
  plan.changes.push_back({device, fmt::format("Give {} an RDMA device", netdev)});
  return plan;
}

}  // namespace nfsordma::setup
