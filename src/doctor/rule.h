#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/path_index.h"
#include "base/ranges.h"
#include "base/text.h"
#include "doctor/case.h"

namespace nfsordma::doctor {

// A pure function of the case. It finds nothing where it does not apply, and throws an Error if a fact is missing.
// Any other exception is a bug in the rule, and ends the command.
struct Rule {
  enum class For { any, any_server, server, client, probe, container };  // `server` is the kernel's.

  const char* id;
  const char* subject;  // Completes "Could not check ...".
  For applies;
  void (*check)(const Case&, Findings&);
};

// One file for each, in the order of the path.
std::vector<Rule> container_rules();
std::vector<Rule> module_rules();
std::vector<Rule> log_rules();
std::vector<Rule> device_rules();
std::vector<Rule> port_rules();
std::vector<Rule> network_rules();
std::vector<Rule> fabric_rules();
std::vector<Rule> listener_rules();
std::vector<Rule> export_rules();
std::vector<Rule> disk_rules();
std::vector<Rule> request_rules();
std::vector<Rule> mount_rules();
std::vector<Rule> traffic_rules();
std::vector<Rule> boot_rules();
std::vector<Rule> speed_rules();

std::vector<Rule> all_rules();

// The findings that no Rule raises, because they report an action and not a survey.
inline constexpr const char* server_ssh_id = "server.ssh";
inline constexpr const char* mount_present_id = "mount.present";
inline constexpr const char* mount_data_id = "mount.data";

std::set<std::string> all_finding_ids();

// Each rule on each case, with the first broken layer first.
std::vector<Finding> apply_rules(const std::vector<Rule>& rules, const std::vector<Case>& cases);

// Whether an export's client is a host name, a pattern or a netgroup. etab has a host under its full name, which only
// the server's resolver can match with the name in a file.
inline bool is_name(const std::string& client) { return client != "*" && !Subnet::parse(client); }

// The first command of a boot script or a unit that has any of these words.
inline const host::Line* boot_command(const Case& about, std::initializer_list<std::string_view> words) {
  return first_of(about.host.boot_commands, [&](const host::Line& line) { return mentions(line.text, words); });
}

// The first line of the kernel's log that has any of these words.
inline const host::Line* logged(const Case& about, std::initializer_list<std::string_view> texts) {
  return first_of(about.host.kernel_log.or_empty(), [&](const host::Line& line) { return mentions(line.text, texts); });
}

inline std::string stats_of(const mount::NfsMount& mount) {
  return fmt::format("{}, {}", counters::mountstats_path, mount.path());
}

// The command that gives a host its RDMA listener, now and at boot.
std::string listener_command(std::uint16_t port);

}  // namespace nfsordma::doctor
