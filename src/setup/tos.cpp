#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "doctor/case.h"
#include "setup/planner.h"
#include "setup/templates.h"

namespace nfsordma::setup {
namespace {

void make_tos_last(Planner& planner, const survey::SurveyedPort& port, const SetTos& step) {
  if (!planner.may_write_units("run: " + step.command())) {
    return;
  }
  const std::string directory = fmt::format("{}/{}", host::rdma_cm_settings, port.device);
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

void plan_port_tos(Planner& planner, const survey::SurveyedPort& port, unsigned tos, bool is_guess) {
  if (const survey::Tos& now = port.tos.or_empty(); now.is_forced && now.value != tos) {
    planner.refuse(check_failed(
        fmt::format("{} forces ToS {} on every connection, which would override this", now.source, now.value),
        "Change it there, and in whatever sets it at boot. It is not setup's to change."));
  }
  SetTos step{port.device, port.number, tos};
  step.before = static_cast<unsigned>(step.in_force(planner.tree()).value_or(0));  // It is 0 until rdma_cm has loaded.
  const SetTos* earlier = planner.earlier(step);
  step.original = earlier == nullptr ? step.before : earlier->original;
  if (is_guess && earlier == nullptr && step.before != 0 && step.before != tos) {
    planner.refuse(
        check_failed(fmt::format("{} has ToS {}, and may be for other traffic than NFS", port.name(), step.before),
                     "Give --tos together with the mount, or with the export and its clients."));
  }
  const std::string reason = fmt::format("Give new connections from {} {}", port.name(), host::tos_text(tos));
  if (earlier != nullptr && earlier->tos != tos) {
    planner.replace(step, reason);
  } else {
    planner.ensure(step, reason);
  }
  make_tos_last(planner, port, step);
}

}  // namespace

std::string plan_tos(Planner& planner, unsigned tos, const std::vector<std::string>& netdevs) {
  const survey::Survey& host = planner.host();
  planner.ensure_module("rdma_cm", "Load the RDMA connection manager");
  if (!any_of(host.mount_table.or_empty(),
              [](const host::Mounted& each) { return each.path == "/sys/kernel/config"; })) {
    planner.refuse(cannot_test("configfs is not mounted, and the ToS is set there",
                               "Run: modprobe configfs && mount -t configfs configfs /sys/kernel/config"));
  }
  std::vector<survey::SurveyedPort> ports = host.ports.or_empty();
  std::erase_if(ports, [&](const survey::SurveyedPort& port) {
    const bool is_named = any_of(port.netdevs, [&](const std::string& each) { return contains(netdevs, each); });
    return !port.is_roce() || (netdevs.empty() ? all_of(port.gids, std::mem_fn(&host::Gid::is_link_local)) : !is_named);
  });
  for (const survey::SurveyedPort& port : ports) {
    plan_port_tos(planner, port, tos, netdevs.empty() && ports.size() > 1);
  }
  if (ports.empty()) {
    planner.refuse(cannot_test(
        netdevs.empty() ? "this host has no RoCE port with an address" : "no RoCE port is on " + join(netdevs, " or "),
        "NFS takes a ToS only on RoCE. Leave out --tos."));
  }
  const auto names = transformed(ports, [](const auto& port) { return port.name(); });
  if (any_of(planner.plan().to_do(), [](const Change& each) { return std::holds_alternative<SetTos>(each.step); })) {
    planner.note(
        "The ToS is that of every program that uses rdma_cm and sets none. A connection that is open keeps its "
        "own, so unmount all mounts of a server and mount them again.");
  }
  return fmt::format("New connections from {} get {}.", join(names, " and "), host::tos_text(tos));
}

Plan plan_client_tos(const Situation& situation, unsigned tos) {
  Planner planner(situation);
  return planner.finish(plan_tos(planner, tos, doctor::Case{.host = planner.host(), .is_client = true}.nfs_path()));
}

}  // namespace nfsordma::setup
