#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "setup/planner.h"
#include "setup/templates.h"

namespace nfsordma::setup {
namespace {

void make_tos_last(Planner& planner, const survey::SurveyedPort& port, const SetTos& step,
                   const std::string& directory) {
  if (!planner.may_write_units(fmt::format("run: {} && {}", MakeDirectory{directory}.command(), step.command()))) {
    return;
  }
  if (shell_word(port.device) != port.device || mentions(port.device, {"%"})) {
    throw bad_input(fmt::format("the name '{}' cannot be written in a systemd unit", port.device),
                    "Rename the RDMA device, or add --temporary.");
  }
  const std::string file = fmt::format("{}/nfsordma-tos-{}-{}.service", host::unit_directory,
                                       host::unit_name_for("/" + port.device), port.number);
  const std::string device_unit = device_unit_of(port.first_netdev());
  planner.ensure_file(
      file,
      render("tos.service", fmt::arg("device", port.device), fmt::arg("port", port.number),
             fmt::arg("device_unit", device_unit), fmt::arg("directory", directory), fmt::arg("tos", step.tos),
             fmt::arg("file", host::default_tos_path(port.device, port.number))),
      "Set it again at boot, before the mounts");
  planner.enable_unit(file, device_unit, fmt::format("Start that whenever {} appears", port.first_netdev()));
}

void plan_port_tos(Planner& planner, const survey::SurveyedPort& port, unsigned tos) {
  if (const survey::Tos& now = port.tos.or_empty(); now.is_forced && now.value != tos) {
    planner.refuse(check_failed(
        fmt::format("{} forces ToS {} on every connection, which would override this", now.source, now.value),
        "Change it there, and in whatever sets it at boot. It is not setup's to change."));
  }
  const std::string directory = fmt::format("{}/{}", host::rdma_cm_settings, port.device);
  planner.ensure(MakeDirectory{directory}, "Have configfs show the settings of " + port.device);
  const SetTos step{port.device, port.number, tos, port.tos.or_empty().value};
  const std::string reason = fmt::format("Give new connections from {} {}", port.name(), host::tos_text(tos));
  if (const SetTos* earlier = planner.earlier(step); earlier != nullptr && earlier->tos != tos) {
    planner.replace(step, reason);
  } else if (planner.ensure(step, reason) != nullptr && !port.tos) {
    planner.note(
        fmt::format("The present ToS of {} is not known, so undo would set it to 0: {}.", port.name(), port.tos.why()));
  }
  make_tos_last(planner, port, step, directory);
}

}  // namespace

std::string plan_tos(Planner& planner, unsigned tos, const std::string& netdev) {
  const survey::Survey& host = planner.host();
  planner.ensure_module("rdma_cm", "Load the RDMA connection manager");
  if (!any_of(host.mount_table.or_empty(),
              [](const host::Mounted& each) { return each.path == "/sys/kernel/config"; })) {
    planner.refuse(cannot_test("configfs is not mounted, and the ToS is set there",
                               "Run: modprobe configfs && mount -t configfs configfs /sys/kernel/config"));
  }
  std::vector<std::string> names;
  for (const survey::SurveyedPort& port : host.ports.or_empty()) {
    const bool has_address = any_of(port.gids, [](const host::Gid& gid) { return !gid.is_link_local(); });
    if (port.is_roce() && (netdev.empty() ? has_address : contains(port.netdevs, netdev))) {
      plan_port_tos(planner, port, tos);
      names.push_back(port.name());
    }
  }
  if (names.empty()) {
    planner.refuse(
        cannot_test(netdev.empty() ? "this host has no RoCE port with an address" : netdev + " is no RoCE port",
                    "NFS takes a ToS only on RoCE. Leave out --tos."));
  }
  if (any_of(planner.plan().to_do(), [](const Change& each) { return std::holds_alternative<SetTos>(each.step); })) {
    planner.note(
        "The ToS is that of every program that uses rdma_cm and sets none. A connection that is open keeps its "
        "own, so unmount all mounts of a server and mount them again.");
  }
  return fmt::format("New connections from {} get {}.", join(names, " and "), host::tos_text(tos));
}

Plan plan_client_tos(const Situation& situation, unsigned tos) {
  Planner planner(situation);
  return planner.finish(plan_tos(planner, tos));
}

}  // namespace nfsordma::setup
