#include "doctor/rule.h"
#include "host/kernel_log.h"

// What the kernel has logged since it booted.
namespace nfsordma::doctor {
namespace {

using host::Line;
using host::LogEvent;

std::vector<Line> lines_with(const Case& about, LogEvent event) {
  std::vector<Line> lines = about.host.kernel_log.or_empty();
  std::erase_if(lines, [&](const Line& line) { return host::event_in(line.text) != event; });
  return lines;
}

// "0000:3b:00.0", of "[7.1] mlx5_core 0000:3b:00.0: poll_health ...". Empty if the line names none.
std::string pci_address_in(const Line& line) {
  for (const std::string_view word : words(line.text)) {
    if (word.size() >= 12 && word[4] == ':' && word[7] == ':' && word[10] == '.') {
      return std::string(word.substr(0, 12));
    }
  }
  return "";
}

void add_first_and_last(Finding& finding, const std::vector<Line>& lines) {
  finding.seen(lines.front());
  if (lines.size() > 1) {
    finding.seen(lines.back());
  }
}

struct FirmwareHistory {
  std::vector<Line> lines;
  bool is_hung = false;  // Else one command was late, or it has recovered.
  bool has_recovered = false;
};

// By PCI function.
std::map<std::string, FirmwareHistory> firmware_histories(const Case& about) {
  std::map<std::string, FirmwareHistory> functions;
  for (const Line& line : about.host.kernel_log.or_empty()) {
    const auto event = host::event_in(line.text);
    const bool is_recovery = event == LogEvent::firmware_recovered;
    if (event == LogEvent::firmware_hung || event == LogEvent::firmware_late ||
        (is_recovery && functions.contains(pci_address_in(line)))) {
      FirmwareHistory& history = functions[pci_address_in(line)];
      history.lines.push_back(line);
      history.is_hung = !is_recovery && (history.is_hung || event == LogEvent::firmware_hung);
      history.has_recovered = is_recovery;
    }
  }
  return functions;
}

// A port still reads as active when its firmware has hung.
void report_firmware(const Case& about, Findings& out) {
  for (const auto& [address, history] : firmware_histories(about)) {
    const auto is_silent = [&, function = address](const survey::SurveyedPort& port) {
      return !port.is_software() && !about.has_carried_rdma(port) &&
             (port.pci_address.empty() || port.pci_address == function);
    };
    const bool is_fatal = history.is_hung && !address.empty() &&
                          (about.host.ports.or_empty().empty() || any_of(about.ports_in_use(), is_silent));
    Finding& finding = out.add(
        is_fatal ? Status::fail : Status::warn, "The firmware of {} {}{}.",
        address.empty() ? "a card" : "the card at " + address,
        history.is_hung ? "has stopped answering, though its port can still read as active" : "has failed to answer",
        history.has_recovered ? ", and has recovered" : "");
    finding.advise("{} check the card's cooling, and update its firmware.",
                   history.is_hung ? "If RDMA does not work, power-cycle the host. Then" : "If that recurs,");
    add_first_and_last(finding, history.lines);
  }
}

// A card also logs those of other programs, which have a few whenever a peer dies.
void report_failed_completions(const Case& about, Findings& out) {
  std::vector<Line> lines = lines_with(about, LogEvent::failed_completion);
  const auto cards = about.host.ports ? about.cards_in_use() : std::vector<survey::SurveyedPort>();
  for (const survey::SurveyedPort& port : about.host.ports.or_empty()) {
    if (!any_of(cards, [&](const auto& used) { return used.device == port.device; })) {
      std::erase_if(lines, [&](const Line& line) {
        return mentions(line.text, {port.device + ":"}) ||
               (!port.pci_address.empty() && pci_address_in(line) == port.pci_address);
      });
    }
  }
  const Line* ours = first_of(lines, [](const Line& line) { return mentions(line.text, {"rpcrdma", "svcrdma"}); });
  if (ours != nullptr || lines.size() >= 3) {
    Finding& finding =
        out.warn("The kernel has logged {} about RDMA requests that failed. Each failure ends its connection{}.",
                 count_of(lines.size(), "line"), ours == nullptr ? ", which may be another program's" : "")
            .advise(
                "If more appear, update the card's firmware and driver, and check the IOMMU's settings. "
                "For exceeded retries, look for lost packets.");
    add_first_and_last(finding, lines);
  }
}

// The IOMMU names a device without its domain.
void report_dma_faults(const Case& about, Findings& out) {
  for (const survey::SurveyedPort& port : about.host.ports.or_empty()) {
    std::vector<Line> lines = lines_with(about, LogEvent::dma_fault);
    std::erase_if(lines, [&](const Line& line) {
      return port.pci_address.empty() || !mentions(line.text, {split_once(port.pci_address, ':').second});
    });
    if (!lines.empty()) {
      add_first_and_last(
          out.warn("The IOMMU has refused accesses to memory by {}.", port.name())
              .advise("Update the card's driver and firmware. iommu=pt on the kernel's command line turns "
                      "that protection off."),
          lines);
    }
  }
}

void check_gpudirect(const Case& about, Findings& out) {
  if (const Line* line = logged(about, {"rpcrdma_register_nvfs_dma_ops"})) {
    out.warn("GPUDirect Storage cannot attach to rpcrdma. NFS over RDMA itself is not affected.")
        .seen(*line)
        .advise("Update the vendor's NFS over RDMA module.")
        .run(about.host.distribution.install_command(host::Package::vendor_nfs));
  }
}

void check_kernel_log(const Case& about, Findings& out) {
  if (const Line* line = logged(about, {"'frwr' mode is not supported", "HCA provides only"})) {
    out.fail("The adapter lacks the fast memory registration that the NFS client needs.")
        .seen(*line)
        .advise("Use another adapter. Tests that use only verbs can still pass on this adapter.");
  }
  if (const Line* line = logged(about, {"local length error"})) {
    out.warn("A reply was longer than its buffer. Linux servers before 5.7 can send such replies to an NFSv4 READ.")
        .seen(*line)
        .advise("Update the server or mount with vers=3, and check with `nfsordma verify MOUNTPOINT --data`.");
  }
  report_firmware(about, out);
  report_failed_completions(about, out);
  report_dma_faults(about, out);
  if (out.empty()) {
    const std::string lines = count_of(about.host.kernel_log->size() - 1, "line");  // The last is empty.
    out.pass("The kernel has logged no known fault of rpcrdma or of a card.").seen("dmesg", lines + " about them");
  }
}

}  // namespace

std::vector<Rule> log_rules() {
  using enum Rule::For;
  return {{"module.log", "the kernel's log", any, check_kernel_log},
          {"module.gpudirect", "GPUDirect", any, check_gpudirect}};
}

}  // namespace nfsordma::doctor
