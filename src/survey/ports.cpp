#include "survey/ports.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/isolate.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/qos.h"
#include "survey/survey.h"
#include "verbs/endpoint.h"

namespace nfsordma::survey {
namespace {

constexpr Duration route_timeout = 500ms;

// configfs shows the default only after a mkdir, and we make nothing. But rdma_cm gives it to every route, even to one
// that leads to the port's own address, which sends no packet.
std::string ask_route_for_tos(const host::RdmaPort& port) {
  if (!path_exists("/sys/module/rdma_cm") && !path_exists("/sys/class/misc/rdma_cm")) {
    return "0";
  }
  const host::Gid* gid = first_of(port.gids, [](const host::Gid& each) { return !each.is_link_local(); });
  const auto own = gid == nullptr ? std::nullopt : Address::parse(gid->address());
  // librdmacm would load its module.
  if (!own || !path_exists("/sys/class/misc/rdma_cm")) {
    throw cannot_test(own ? "the module rdma_ucm is not loaded" : port.name() + " has no address");
  }
  const auto resolve_route = [&](std::size_t /*only*/) {
    const auto endpoint = verbs::Endpoint::toward(*own, Deadline(route_timeout), own);
    if (endpoint.device_name() != port.device || endpoint.id()->port_num != port.number) {
      throw cannot_test(fmt::format("another port has the address of {} too", port.name()));
    }
    return Json(endpoint.route_tos());
  };
  const ChildResult child = run_together(1, resolve_route, 4 * route_timeout).front();
  if (child.error) {
    throw Error(*child.error);
  }
  return child.result.dump();
}

Tos read_tos(const host::Tree& tree, const host::RdmaPort& port) {
  if (const auto forced = host::read_forced_tos(tree, port.device, port.number)) {
    return {*forced, host::forced_tos_path(port.device, port.number), true};
  }
  std::string source = host::default_tos_path(port.device, port.number);
  std::string text = tree.attribute(source);
  if (text.empty()) {
    source = "rdma_cm's default on " + port.name();
    text = trim(tree.ask(fmt::format("tos-{}-{}", port.device, port.number), [&] { return ask_route_for_tos(port); }));
  }
  const auto tos = parse_number(text);
  if (!tos || *tos > UINT8_MAX) {
    throw cannot_test(fmt::format("{} is no ToS", source));
  }
  return {static_cast<unsigned>(*tos), source};
}

// In the words of mlx4 and mlx5, of bnxt_re, of irdma, and of rxe.
std::uint64_t read_packet_count(const host::Tree& tree, const host::RdmaPort& port) {
  std::uint64_t packets = 0;
  for (const char* name :
       {"counters/port_rcv_packets", "counters/port_xmit_packets", "hw_counters/rx_pkts", "hw_counters/tx_pkts",
        "hw_counters/ip4InPkts", "hw_counters/ip4OutPkts", "hw_counters/rcvd_pkts", "hw_counters/sent_pkts"}) {
    packets += parse_number(tree.attribute(fmt::format("{}/{}", port.path(), name))).value_or(0);
  }
  return packets;
}

SurveyedPort survey_port(const host::Tree& tree, const host::RdmaPort& port) {
  SurveyedPort surveyed{port};
  surveyed.pcie = host::read_pcie_link(tree, port);
  surveyed.gigabits = host::read_data_rate(port, tree);
  surveyed.counts = counters::read_port_counts(tree, port.device, std::to_string(port.number));
  surveyed.packets = read_packet_count(tree, port);
  surveyed.lacks_guid = tree.attribute(port.device_path() + "/node_guid") == "0000:0000:0000:0000";
  if (port.is_roce() && port.is_active()) {
    surveyed.tos = Fact<Tos>::from([&] { return read_tos(tree, port); });
  }
  surveyed.roce_mode =
      tree.attribute(fmt::format("{}/{}/ports/{}/default_roce_mode", host::rdma_cm_settings, port.device, port.number));
  if (port.driver == "rxe") {
    surveyed.queue_pairs = ask_json<host::QueuePairs>(tree, fmt::format("queue-pairs-{}.json", port.device), [&] {
                             return host::ask_for_queue_pairs(port.device);
                           }).or_empty();
  }
  if (!port.is_software()) {
    surveyed.pci_address = name_of_file(tree.link_target(port.device_path() + "/device"));
    if (!port.netdevs.empty() && !port.is_infiniband()) {
      surveyed.counts.merge(counters::read_netdev_counts(tree, port.netdevs.front()));
    }
    surveyed.card_guid = tree.attribute(port.device_path() + "/sys_image_guid");
    surveyed.tuning = port.is_active() ? host::read_tuning(tree, port) : host::Tuning{};
  }
  return surveyed;
}

}  // namespace

std::string SurveyedPort::protocol() const {
  if (is_iwarp) {
    return "iWARP";
  }
  return is_roce() ? "RoCE" : link_layer;
}

std::vector<SurveyedPort> survey_ports(const host::Tree& tree) {
  return transformed(host::read_rdma_ports(tree), [&](const auto& port) { return survey_port(tree, port); });
}

}  // namespace nfsordma::survey
