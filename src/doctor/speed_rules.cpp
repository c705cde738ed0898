#include <cstring>

#include "doctor/rule.h"

// Advice on what slows a card that NFS uses. None of it stops a mount.
namespace nfsordma::doctor {
namespace {

using survey::SurveyedPort;

void check_interrupts(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    unsigned total = 0;
    std::pair<unsigned, unsigned> busiest;
    for (const auto& [cpu, count] : port.tuning.interrupts) {
      total += count;
      busiest = std::max(busiest, {count, cpu});
    }
    const Evidence where{
        "/proc/irq/*/effective_affinity_list",
        fmt::format("{} on {}", count_of(total, "interrupt"), count_of(port.tuning.interrupts.size(), "CPU"))};
    if (total == 0) {
      out.unknown("The interrupts of {} cannot be read.", port.name());
    } else if (const auto [count, cpu] = busiest; count >= 4 && 4 * count > 3 * total && port.tuning.cpu_count != 1) {
      out.warn("CPU {} takes {} of the {} interrupts of {}, so more connections do not spread the work.", cpu, count,
               total, port.name())
          .seen(where)
          .advise("Start irqbalance, or give each interrupt a CPU of its own in /proc/irq/N/smp_affinity_list.");
    } else {
      out.pass("The interrupts of {} are spread over the CPUs.", port.name()).seen(where);
    }
  }
}

// A driver with an interrupt for each CPU has most of them on other nodes, by design.
void check_numa(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    const host::Tuning& tuning = port.tuning;
    const Cpus local = parse_cpu_list(tuning.local_cpus.text).value_or(Cpus());
    if (tuning.node_count == 1 || !tuning.node || local.empty()) {
      continue;
    }
    if (tuning.interrupts.empty() ||
        any_of(tuning.interrupts, [&](const auto& each) { return contains(local, each.first); })) {
      out.pass("{} is on NUMA node {}. Programs on CPUs {} reach it fastest.", port.name(), *tuning.node,
               tuning.local_cpus.text)
          .seen(tuning.local_cpus);
    } else {
      out.warn("{} is on NUMA node {}, but all of its interrupts go to CPUs of other nodes.", port.name(), *tuning.node)
          .seen(tuning.local_cpus)
          .advise(
              "Give each a CPU from {} in /proc/irq/N/smp_affinity_list. If irqbalance runs, check that it is not kept "
              "from those CPUs.",
              tuning.local_cpus.text);
    }
  }
}

void check_iommu(const Case& about, Findings& out) {
  const std::string& kernel = about.host.distribution.kernel_release;
  for (const SurveyedPort& port : about.cards_in_use()) {
    const host::Line& domain = port.tuning.iommu;
    if (domain.text == "DMA" && !kernel.empty() && ::strverscmp(kernel.c_str(), "5.15") < 0) {
      out.unknown("An IOMMU translates for {}, and Linux before 5.15 does not show whether it is strict.", port.name())
          .seen(domain);
    } else if (domain.text == "DMA") {
      out.warn("The IOMMU is strict for {}. NFS unmaps memory after every call, and each time waits for a flush.",
               port.name())
          .seen(domain)
          .advise(
              "If you trust this host's devices, add iommu.strict=0 or iommu=pt to the kernel's command line, and "
              "reboot.");
    } else if (!domain.text.empty()) {
      out.pass("The IOMMU is not strict for {}.", port.name()).seen(domain);
    }
  }
}

void check_payload(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    if (!port.pcie || !port.pcie->packets) {
      continue;
    }
    const host::PciePackets& packets = *port.pcie->packets;
    const Evidence sizes{port.device_path() + "/device/config",
                         fmt::format("MaxPayload {} of {} bytes, MaxReadReq {} bytes", packets.payload,
                                     packets.most_payload, packets.read_request)};
    // A payload of 128 bytes costs 8%, which matters only where the link has little to spare.
    const bool is_tight = port.pcie->gigabits() < 1.25 * port.gigabits;
    if ((packets.payload < std::min(packets.most_payload, 256U) && is_tight) || packets.read_request < 512) {
      out.warn("{} has a PCIe payload of {} bytes and reads of {}. Packets that small waste its PCIe link.",
               port.name(), packets.payload, packets.read_request)
          .seen(sizes)
          .advise(
              "Raise Max Payload and Max Read Request in the BIOS, or add pci=pcie_bus_perf to the kernel's command "
              "line.");
    } else {
      out.pass("{} has a PCIe payload of {} bytes and reads of {}.", port.name(), packets.payload, packets.read_request)
          .seen(sizes);
    }
  }
}

// With intel_pstate or amd-pstate-epp, "powersave" is the usual governor, and follows the load.
void judge_frequency(const host::Tuning& tuning, Findings& out) {
  const bool follows_load = is_one_of(tuning.frequency_driver, {"intel_pstate", "amd-pstate-epp"});
  if (tuning.governor.text == "powersave" && (!follows_load || mentions(tuning.energy_preference.text, {"power"}))) {
    out.warn("The CPUs save power by running slowly, and a connection's replies are handled by one CPU.")
        .seen(follows_load ? tuning.energy_preference : tuning.governor)
        .advise("This lasts until the next reboot.")
        .run("echo performance | tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor");
  } else if (!tuning.governor.text.empty()) {
    out.pass("The CPUs' governor is {}, and does not hold them at a low frequency.", tuning.governor.text)
        .seen(tuning.governor);
  }
}

void check_power(const Case& about, Findings& out) {
  constexpr Duration slow_to_wake = 100us;  // A small call over RDMA takes less.
  const auto cards = about.cards_in_use();
  if (cards.empty()) {
    return;
  }
  const host::Tuning& tuning = cards.front().tuning;
  judge_frequency(tuning, out);
  // Nearly every server has such a state, so it is no warning.
  if (tuning.wake_time >= slow_to_wake) {
    out.pass(
           "An idle CPU sleeps in {}, and takes up to {} to wake. That adds to the latency of a lone call, and not to "
           "throughput.",
           tuning.deepest_sleep.text, format_duration(tuning.wake_time))
        .seen(tuning.deepest_sleep)
        .advise("If latency matters more than power, run this. It lasts until the next reboot.")
        .run("cpupower idle-set --disable-by-latency 100");
  }
}

}  // namespace

std::vector<Rule> speed_rules() {
  using enum Rule::For;
  return {{"speed.interrupts", "the cards' interrupts", any, check_interrupts},
          {"speed.numa", "the cards' NUMA nodes", any, check_numa},
          {"speed.iommu", "the IOMMU", any, check_iommu},
          {"speed.payload", "the size of PCIe packets", any, check_payload},
          {"speed.power", "power saving", any, check_power}};
}

}  // namespace nfsordma::doctor
