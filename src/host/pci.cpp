#include "host/pci.h"

#include <cstdlib>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

constexpr const char* pci_devices = "/sys/bus/pci/devices";

std::optional<PcieLink> read_link(const Tree& tree, const std::string& path) {
  const auto number = [&](const char* name) { return std::strtod(tree.attribute(path + name).c_str(), nullptr); };
  const auto lanes = [&](const char* name) {
    return static_cast<unsigned>(parse_number(tree.attribute(path + name)).value_or(0));
  };
  const PcieLink link{path, number("/current_link_speed"), lanes("/current_link_width"), number("/max_link_speed"),
                      lanes("/max_link_width")};
  return link.gigabits() > 0 ? std::optional(link) : std::nullopt;
}

// A recording holds text, so the capability's bytes become "256 512 4096". Such text stays as it is.
std::string describe_packets(std::string_view config) {
  constexpr std::size_t first_capability = 0x34;
  constexpr unsigned express = 0x10;
  if (config.size() <= first_capability) {
    return std::string(config.find_first_not_of("0123456789 ") == std::string_view::npos ? config : "");
  }
  const auto byte = [&](std::size_t offset) -> unsigned { return static_cast<unsigned char>(config[offset]); };
  std::size_t at = byte(first_capability);
  // The capabilities are a linked list of at most 48.
  for (unsigned hops = 0; hops < 48 && at != 0 && at + 9 < config.size(); ++hops, at = byte(at + 1)) {
    if (byte(at) == express) {
      return fmt::format("{} {} {}", 128U << (byte(at + 8) >> 5U), 128U << (byte(at + 4) & 7U),
                         128U << (byte(at + 9) >> 4U & 7U));
    }
  }
  return "";
}

std::optional<PciePackets> read_packets(const Tree& tree, const std::string& device) {
  const std::string text = tree.peek(device + "/config", describe_packets).value_or("");
  const auto sizes =
      transformed(words(text), [](auto word) { return static_cast<unsigned>(parse_number(word).value_or(0)); });
  return sizes.size() == 3 ? std::optional(PciePackets{sizes[0], sizes[1], sizes[2]}) : std::nullopt;
}

struct CardKind {
  const char* driver;
  const char* maker;
  const char* rdma_module;
  const char* firmware_advice;  // "{}" is the card's address.
};

constexpr std::array<CardKind, 7> card_kinds{{
    {"mlx5_core", "ConnectX", "mlx5_ib",
     "Check `devlink dev param show pci/{} name enable_roce`, and then the firmware."},
    {"mlx4_core", "ConnectX", "mlx4_ib", "Check the card's firmware."},
    {"bnxt_en", "Broadcom", "bnxt_re", "Turn on \"Support RDMA\" in the card's firmware settings."},
    {"ice", "Intel", "irdma", "Check enable_roce and enable_iwarp in `devlink dev param show pci/{}`."},
    {"i40e", "Intel", "irdma", "Check that the card's firmware has iWARP."},
    {"cxgb4", "Chelsio", "iw_cxgb4", "Check that the model has offload, which those named -SO lack."},
    {"qede", "QLogic", "qedr", "Choose RoCE or iWARP in the card's firmware settings."},
}};

const CardKind* kind_of_card(const Tree& tree, const std::string& path, const std::string& driver) {
  if (driver.empty() && tree.attribute(path + "/vendor") == "0x15b3") {
    return card_kinds.data();
  }
  // Of the cards of i40e, only the X722 has RDMA.
  if (driver == "i40e" && !tree.attribute(path + "/device").starts_with("0x37")) {
    return nullptr;
  }
  const auto* kind =
      std::find_if(card_kinds.begin(), card_kinds.end(), [&](const CardKind& each) { return driver == each.driver; });
  return kind == card_kinds.end() ? nullptr : kind;
}

// The ports of a RoCE bond share the device of one function.
bool shares_a_device(const Tree& tree, const IdleCard& card) {
  const bool is_bonded =
      any_of(card.netdevs, [&](const auto& name) { return tree.shows("/sys/class/net/" + name + "/bonding_slave"); });
  return any_of(std::array{0, 1}, [&](int function) {
    return any_of(tree.names_in(fmt::format("{}/{}.{}/infiniband", pci_devices, card_of(card.address), function)),
                  [&](const std::string& name) { return is_bonded || mentions(name, {"bond"}); });
  });
}

}  // namespace

// PCIe 1 and 2 code 8 bits in 10. From 8 GT/s on it is 128 in 130. Each packet adds about 24 bytes to its payload.
double PcieLink::gigabits() const {
  return transfers * lanes * (transfers <= 5 ? 8.0 / 10 : 128.0 / 130) * payload() / (payload() + 24);
}

std::string PcieLink::text() const { return fmt::format("{:g} GT/s x{}", transfers, lanes); }

std::optional<PcieLink> read_pcie_link(const Tree& tree, const RdmaPort& port) {
  const std::string device = port.device_path() + "/device";
  if (port.is_software() || tree.shows(device + "/physfn")) {
    return std::nullopt;
  }
  auto slowest = read_link(tree, device);
  // "../../../devices/pci0000:00/0000:00:01.0/0000:01:00.0" names every bridge on the way.
  const std::string way = tree.link_target(fmt::format("{}/{}", pci_devices, name_of_file(tree.link_target(device))));
  for (const std::string_view bridge : split(way, '/')) {
    // A PCI address starts with a domain of four digits.
    const auto link = bridge.find(':') == 4 ? read_link(tree, fmt::format("{}/{}", pci_devices, bridge)) : std::nullopt;
    if (slowest && link && link->gigabits() < slowest->gigabits()) {
      slowest = link;
    }
  }
  if (slowest) {
    slowest->packets = read_packets(tree, device);
  }
  return slowest;
}

std::string card_of(const std::string& pci_address) { return std::string(split_once(pci_address, '.').first); }

std::vector<IdleCard> read_idle_cards(const Tree& tree) {
  std::vector<IdleCard> cards;
  for (const std::string& address : tree.names_in(pci_devices)) {
    const std::string path = fmt::format("{}/{}", pci_devices, address);
    // Class 02 is a network controller.
    if (tree.grep(path + "/class", [](auto number) { return number.starts_with("0x02"); }).empty()) {
      tree.forget(path);
      continue;
    }
    const std::string driver = name_of_file(tree.link_target(path + "/driver"));
    const CardKind* kind = kind_of_card(tree, path, driver);
    if (kind == nullptr) {
      continue;
    }
    const IdleCard card{address,
                        kind->maker,
                        driver,
                        kind->rdma_module,
                        replace_all(kind->firmware_advice, "{}", address),
                        tree.shows(std::string("/sys/module/") + kind->rdma_module),
                        tree.names_in(path + "/net")};
    // A Chelsio card has several functions with no interface. An InfiniBand port gets one only after its RDMA device.
    if ((card.is_connectx() || !card.netdevs.empty()) && !tree.shows(path + "/infiniband") &&
        !shares_a_device(tree, card)) {
      cards.push_back(card);
    }
  }
  return cards;
}

}  // namespace nfsordma::host
