#include "cli/far_setup.h"

#include <fmt/format.h>

#include "base/fact.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/shared_options.h"
#include "remote/far_command.h"
#include "report/describe.h"

namespace nfsordma::cli {
namespace {

// Elsewhere --ssh names the server, so this would be an easy slip.
void refuse_mount_on_server(const remote::SshTarget& ssh, const std::string& export_name) {
  // This host need not know the server's name on the fabric.
  const auto server = Fact<Address>::from([&] { return resolve(ExportName::parse(export_name).host, 5s); });
  if (server && remote::AgentClient(ssh).facts(*server).netdev) {
    throw bad_input(fmt::format("--ssh {} is the NFS server, and would mount its own export", ssh.destination),
                    "To mount here, leave out --ssh. To mount on other hosts, name them with --hosts.");
  }
}

// Typed here as it stands, such a command would change this host.
void remind_of_host(const std::vector<remote::FarOutput>& outputs, const std::string& host, Console& console) {
  if (any_of(outputs, [](const remote::FarOutput& ran) {
        return mentions(join(ran.output, " ") + join(ran.errors, " "), {"`nfsordma", "nfsordma setup"});
      })) {
    console.say(fmt::format("To run a `nfsordma setup` command that is named above, add: --ssh {}", host));
  }
}

Exit run_on_one(const remote::SshTarget& host, const std::vector<std::string>& words, Console& console) {
  const remote::FarOutput ran = remote::run_far_command(host, words);
  if (console.wants_json()) {
    console.print(pretty_json(ran.json()));
  } else {
    for (const std::string& line : ran.output) {
      console.print(printable(line) + "\n");
    }
  }
  if (ran.exit_status != 0 && !ran.errors.empty()) {
    console.say(fmt::format("On {}:", host.destination));
  }
  for (const std::string& line : ran.errors) {
    console.say(line);
  }
  remind_of_host({ran}, host.destination, console);
  return static_cast<Exit>(ran.exit_status);
}

// The server is set up before its clients, and taken back after them.
Exit run_on_many(const Arguments& arguments, const std::optional<remote::SshTarget>& ssh,
                 const std::vector<std::string>& words, Console& console) {
  const auto hosts = read_hosts(arguments, console, 15s);
  const bool is_undo = arguments.operands(1, 3).front() == "undo";
  console.say(fmt::format("Running setup on {}.", count_of(hosts.size() + (ssh ? 1 : 0), "host")));
  if (ssh && arguments.operands(1, 3).front() == "server") {
    console.say(
        "warning: --hosts names further NFS servers here, not clients. If that was a slip, `nfsordma setup status "
        "--hosts` "
        "shows what to undo on them.");
  }
  std::vector<remote::FarResult> results;
  if (ssh && !is_undo) {
    results = remote::run_far_commands({*ssh}, words);
  }
  append(results, remote::run_far_commands(hosts, words));
  const bool is_clear = arguments.has("force") || arguments.has("dry-run") ||
                        all_of(results, [](const remote::FarResult& each) { return each.exit() == Exit::ok; });
  if (ssh && is_undo && is_clear) {
    append(results, remote::run_far_commands({*ssh}, words));
  } else if (ssh && is_undo) {
    results.push_back({ssh->destination,
                       {},
                       check_failed("it was left as it is, because a client host may still have it mounted",
                                    "Run this again once those are undone, or add --force.")});
  }
  console.show(report::describe_far_setups(results), console.wants_json() ? remote::json_of(results) : Json());
  remind_of_host(transformed(results, [](const auto& each) { return each.ran; }), "HOST", console);
  return remote::worst_of(transformed(results, std::mem_fn(&remote::FarResult::exit)));
}

}  // namespace

Exit run_far_setup(const Arguments& arguments, Console& console) {
  const auto& operands = arguments.operands(1, 3);
  if (operands.front() == "undo" && operands.size() > 1) {
    arguments.refuse({"hosts"}, "an ID, since each host numbers its own setups");
  }
  const bool has_path = is_one_of(operands.front(), {"server", "client"}) && operands.size() > 1;
  if (has_path && !operands.back().starts_with('/')) {
    throw bad_input(fmt::format("on another host a path must be absolute, and '{}' is not", operands.back()));
  }
  const auto ssh = read_ssh(arguments, console);
  if (ssh && operands.front() == "client" && operands.size() > 1) {
    refuse_mount_on_server(*ssh, operands.at(1));
  }
  const std::vector<std::string> words = arguments.words_without({"ssh", "hosts", "agent-path"});
  try {
    return arguments.has("hosts") ? run_on_many(arguments, ssh, words, console) : run_on_one(*ssh, words, console);
  } catch (const Interrupted&) {
    console.say(
        "A setup that has begun on another host runs to its end there. `nfsordma setup status --ssh HOST` shows it.");
    throw;
  }
}

}  // namespace nfsordma::cli
