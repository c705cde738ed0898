#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "setup/planner.h"
#include "setup/templates.h"

namespace nfsordma::setup {
namespace {

using host::Interface;
using survey::SurveyedPort;

std::string title_of_driver(const std::string& driver) { return driver == "rxe" ? "Soft-RoCE" : "SoftiWARP"; }

const Interface& find_interface(const survey::Survey& host, const std::string& netdev) {
  if (const Interface* found = find_named(*host.interfaces, netdev)) {
    return *found;
  }
  const auto all = transformed(*host.interfaces, [](const Interface& each) { return each.name; });
  throw bad_input(fmt::format("there is no network interface '{}'", netdev), "This host has: " + join(all, ", "));
}

const SurveyedPort* hardware_beneath(const survey::Survey& host, const std::string& netdev) {
  for (const Interface& each : host.stack_of(netdev)) {
    if (const SurveyedPort* port = host.port_of(each.name); port != nullptr && !port->is_software()) {
      return port;
    }
  }
  return nullptr;
}

std::string free_name(const Planner& planner, const std::string& driver) {
  for (unsigned number = 0; true; ++number) {
    std::string name = driver + std::to_string(number);
    // A device that is gone for now may come back at boot.
    if (!planner.tree().shows(fmt::format("{}/{}", host::rdma_class, name)) &&
        !any_of(planner.host().boot_commands,
                [&](const host::Line& line) { return contains(words(line.text), name); })) {
      return name;
    }
  }
}

void require_usable(Planner& planner, const DeviceRequest& request, const Interface& interface) {
  const survey::Survey& host = planner.host();
  if (request.driver == "rxe" && interface.kind == "vlan") {
    throw bad_input(
        fmt::format("{} is a VLAN, and Soft-RoCE attaches only to the interface beneath one", interface.name),
        "Set it up on that interface. The VLAN's addresses then work too.");
  }
  if (const Interface* master = host.interface(interface.master);
      master != nullptr && is_one_of(master->kind, {"bridge", "bond"})) {
    throw bad_input(fmt::format("{} belongs to the {} {}, which is where its packets arrive", interface.name,
                                master->kind, master->name),
                    "Run: " + shell_command({"nfsordma", "setup", request.driver, master->name}));
  }
  for (const host::IdleCard& card : host.idle_cards) {
    if (!any_of(host.stack_of(interface.name),
                [&](const Interface& each) { return contains(card.netdevs, each.name); })) {
      continue;
    }
    if (card.is_module_loaded && !card.is_connectx()) {
      planner.note(
          fmt::format("Some {} cards do RDMA themselves. `nfsordma doctor` says how to turn that on.", card.maker));
    } else {
      planner.refuse(cannot_test(
          fmt::format("{} is on this host's {} card, which {} RDMA itself, but has no RDMA device", interface.name,
                      card.maker, card.is_connectx() ? "does" : "may do"),
          fmt::format("Run `modprobe {}`. If that does not help, run `nfsordma doctor`.", card.rdma_module)));
    }
  }
  if (!interface.is_enabled || is_one_of(interface.state, {"down", "lowerlayerdown"})) {
    planner.refuse(
        cannot_test(interface.name + " is down",
                    "Check its cable, and run: " + shell_command({"ip", "link", "set", interface.name, "up"})));
  }
}

void plan_driver(Planner& planner, const std::string& driver) {
  const survey::Survey& host = planner.host();
  const std::string module = driver == "rxe" ? "rdma_rxe" : driver;
  if (host.modules && host.modules->file_of(module).empty() && !planner.tree().shows("/sys/module/" + module)) {
    planner.refuse(cannot_test(
        fmt::format("Linux {} has no module {}", host.modules->release, module),
        driver == "siw" && host.distribution.family == host::Distribution::Family::debian
            ? "Debian's kernels leave it out. Build it from linux-source, or use `nfsordma setup rxe` on both hosts."
            : "If the distribution ships it, run: " +
                  host.distribution.install_command(host::Package::kernel_modules)));
  }
  planner.ensure_module(module, fmt::format("Load the {} driver", title_of_driver(driver)));
}

void make_device_last(Planner& planner, const AddSoftDevice& device) {
  const std::string file = fmt::format("{}/nfsordma-{}-{}.service", host::unit_directory, device.driver,
                                       host::unit_name_for("/" + device.netdev));
  const host::Line* maker = host::find_device_maker(planner.host().boot_commands, device.netdev);
  const bool has_other_maker = planner.is_lasting() && maker != nullptr && maker->file != file;
  if (has_other_maker && mentions(maker->text, {device.netdev})) {
    planner.note(maker->where() + " already makes the device at boot, so setup adds no unit for it.");
  } else if (has_other_maker) {
    planner.note_not_lasting(
        fmt::format("{} makes software devices at boot, so setup adds no unit. Check that it covers {}.",
                    maker->where(), device.netdev));
  } else if (planner.may_write_units("run: " + device.command())) {
    const std::string device_unit = device_unit_of(device.netdev);
    planner.require_program("rdma", host::Package::iproute);
    planner.ensure_file(file,
                        render("soft-device.service", fmt::arg("driver", device.driver), fmt::arg("name", device.name),
                               fmt::arg("netdev", device.netdev), fmt::arg("device_unit", device_unit)),
                        "Make the device again at boot, before the NFS server and the mounts");
    planner.enable_unit(file, device_unit, fmt::format("Start that whenever {} appears", device.netdev));
  }
}

void plan_link_local(Planner& planner, const DeviceRequest& request, const Interface& interface) {
  const auto address = interface.eui64_address();
  const bool has_ipv6 =
      planner.tree().attribute(fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", interface.name)) == "0";
  if (!address || !has_ipv6) {
    if (request.link_local) {
      planner.refuse(cannot_test(fmt::format("{} has {}, so it cannot have the address of GID 0", interface.name,
                                             address ? "IPv6 turned off" : "no Ethernet address"),
                                 "NFS does not need it. Give other tools -R, or the index of the IPv4 GID."));
    }
    return;
  }
  const AddLinkLocal step{address->host(), interface.name};
  if (!request.link_local) {
    if (step.check(planner.tree()).condition == Condition::missing) {
      planner.note(
          fmt::format("{} lacks {}, the EUI-64 link-local address that GID 0 stands for. NFS does not need it, but "
                      "tools such as ibv_rc_pingpong do. --link-local adds it, and the link stays up.",
                      interface.name, step.address));
    }
    return;
  }
  planner.require_program("ip", host::Package::iproute);
  planner.ensure(step, "Add the link-local address that GID 0 stands for");
  if (planner.may_write_units("run: " + step.command())) {
    const std::string name = host::unit_name_for("/" + interface.name);
    const std::string file = fmt::format("{}/nfsordma-link-local-{}.service", host::unit_directory, name);
    const std::string device_unit = device_unit_of(interface.name);
    planner.ensure_file(fmt::format("/etc/sysctl.d/60-nfsordma-{}.conf", interface.name),
                        render("link-local.sysctl", fmt::arg("netdev", interface.name)),
                        "Have the kernel make it from the next boot on");
    planner.ensure_file(file,
                        render("link-local.service", fmt::arg("address", step.address),
                               fmt::arg("netdev", interface.name), fmt::arg("device_unit", device_unit)),
                        "Add it at boot, whatever the network manager prefers");
    planner.enable_unit(file, device_unit, fmt::format("Start that whenever {} appears", interface.name));
  }
}

}  // namespace

// Units and sysctl.d would read much else as syntax.
std::string device_unit_of(const std::string& netdev) {
  if (shell_word(netdev) != netdev || netdev.find_first_of("%@=") != std::string::npos) {
    throw bad_input(fmt::format("the name '{}' cannot be written in a systemd unit", netdev),
                    "Rename the interface, or add --temporary.");
  }
  return host::unit_name_for("/sys/subsystem/net/devices/" + netdev) + ".device";
}

Plan plan_device(const Situation& situation, const DeviceRequest& request) {
  Planner planner(situation);
  const survey::Survey& host = planner.host();
  const Interface& interface = find_interface(host, request.netdev);
  if (const SurveyedPort* card = hardware_beneath(host, request.netdev)) {
    planner.note("Go on with `nfsordma setup server` or `nfsordma setup client`, which use it.");
    return planner.finish(
        fmt::format("{} has RDMA in hardware, on {}, so it gets no software device.", request.netdev, card->name()));
  }
  const SurveyedPort* port = host.port_of(request.netdev);
  if (port != nullptr && port->driver != request.driver) {
    throw bad_input(fmt::format("{} already has the RDMA device {} ({})", request.netdev, port->device, port->driver),
                    "Use that one: go on with `nfsordma setup server` or `nfsordma setup client`.");
  }
  // The device of a VLAN is on the interface beneath it.
  AddSoftDevice device{request.driver, "", port == nullptr ? request.netdev : port->netdevs.front()};
  if (const AddSoftDevice* earlier = planner.earlier(device)) {
    device.name = earlier->name;
  } else {
    device.name = port != nullptr ? port->device : free_name(planner, request.driver);
  }
  if (port == nullptr) {
    require_usable(planner, request, interface);
    plan_driver(planner, request.driver);
    planner.note_firewall(request.driver, request.netdev, default_port(Transport::rdma));
  }
  if (host.addresses && host.addresses_of(request.netdev).empty()) {
    planner.note(fmt::format("{} has no IP address yet. NFS finds an RDMA device by its address.", request.netdev));
  }
  planner.ensure(device, fmt::format("Give {} an RDMA device", request.netdev));
  make_device_last(planner, device);
  if (request.driver == "rxe") {
    plan_link_local(planner, request, find_interface(host, device.netdev));
  }
  return planner.finish(fmt::format("{} is a {} device on {}.", port == nullptr ? device.name : port->device,
                                    title_of_driver(request.driver), device.netdev));
}

}  // namespace nfsordma::setup
