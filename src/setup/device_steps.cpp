#include <fmt/format.h>

#include "base/deadline.h"
#include "base/process.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/network.h"
#include "host/rdma_devices.h"
#include "host/rdma_netlink.h"
#include "setup/soft_device.h"
#include "setup/steps.h"

namespace nfsordma::setup {
namespace {

constexpr Duration gid_timeout = 15s;
constexpr Duration ip_timeout = 20s;

std::optional<host::RdmaPort> port_made_by(const AddSoftDevice& step, const host::Tree& tree = {}) {
  const auto port = host::rdma_port_of(host::read_rdma_ports(tree), step.netdev);
  return port && port->driver == step.driver ? port : std::nullopt;
}

// RoCE adds a GID for each of the interface's addresses, some time after the device appears.
bool is_ready(const AddSoftDevice& step) {
  const auto port = port_made_by(step);
  return port && port->is_active() && all_of(host::read_interface_addresses(), [&](const host::InterfaceAddress& own) {
           return port->is_iwarp || own.netdev != step.netdev || own.is_link_local() || port->has_gid_for(own.address);
         });
}

// The address comes from our own MAC, so there is no duplicate to wait for.
std::vector<std::string> add_address_command(const AddLinkLocal& step) {
  return {"ip", "address", "add", step.address + "/64", "dev", step.netdev, "nodad"};
}

std::vector<std::string> delete_address_command(const AddLinkLocal& step) {
  return {"ip", "address", "delete", step.address + "/64", "dev", step.netdev};
}

}  // namespace

std::string AddSoftDevice::command() const {
  return shell_command({"rdma", "link", "add", name, "type", driver, "netdev", netdev});
}

std::string AddSoftDevice::undo_command() const { return shell_command({"rdma", "link", "delete", name}); }

Standing AddSoftDevice::check(const host::Tree& tree) const {
  return Standing::in_place_if(port_made_by(*this, tree).has_value());
}

void AddSoftDevice::apply() const {
  add_rdma_link(name, driver, netdev);
  if (!wait_until(Deadline(gid_timeout), [this] { return is_ready(*this); })) {
    throw check_failed(fmt::format("{} did not become active with a GID for each address of {} within {}", name, netdev,
                                   format_duration(gid_timeout)));
  }
}

void AddSoftDevice::revert() const {
  const auto port = port_made_by(*this);
  if (!port) {
    return;
  }
  const auto connections = [&] { return host::ask_for_queue_pairs(port->device).connections; };
  // Those of a mount that has just been unmounted take a moment to close.
  if (!wait_until(Deadline(5s), [&] { return connections() == 0; })) {
    throw check_failed(
        fmt::format("{} still carries {}, which would hang without it, so it stays", port->device,
                    count_of(connections(), "connection")),
        "`rdma resource show qp` lists them. Unmount those clients, in containers too, and run undo again.");
  }
  delete_rdma_link(port->device);
}

std::string AddLinkLocal::command() const { return shell_command(add_address_command(*this)); }
std::string AddLinkLocal::undo_command() const { return shell_command(delete_address_command(*this)); }

Standing AddLinkLocal::check(const host::Tree& tree) const {
  return Standing::in_place_if(any_of(host::read_interface_addresses(tree), [&](const host::InterfaceAddress& own) {
    return own.netdev == netdev && own.text() == address + "/64";
  }));
}

void AddLinkLocal::apply() const { run_program(add_address_command(*this), ip_timeout); }

void AddLinkLocal::revert() const {
  if (check({}).condition == Condition::in_place) {
    run_program(delete_address_command(*this), ip_timeout);
  }
}

}  // namespace nfsordma::setup
