#include <fmt/format.h>

#include "base/files.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "report/describe.h"

namespace nfsordma::cli {
namespace {

constexpr Duration ssh_timeout = 3s;

constexpr const char* server_directory = "/server";

remote::DoctorRequest read_doctor_request(const Arguments& arguments, Console& console) {
  remote::DoctorRequest request{.role = arguments.choice<doctor::Role>("role"),
                                .timeout = arguments.duration("timeout", 1s),
                                .ignored = read_ignored(arguments)};
  const auto& operands = arguments.operands(0, 1);
  if (operands.empty()) {
    arguments.refuse({"port"}, "a run without a HOST");
    if (const auto destination = arguments.text("ssh")) {
      throw bad_input(
          "--ssh also needs the address or name under which this host mounts the server",
          fmt::format("Write `doctor ADDRESS --ssh {0}`. To check that host alone, write `doctor --hosts {0}`.",
                      *destination));
    }
  } else {
    arguments.refuse({"root"}, "a HOST, since a saved tree cannot be probed");
    request.target = mentions(operands[0], {"/"}) ? ExportName::parse(operands[0]).text() : operands[0];
    request.port = static_cast<std::uint16_t>(arguments.number("port", 1, 65535).value_or(request.port));
  }
  if (auto ssh = read_ssh(arguments, console)) {
    ssh->connect_timeout = request.timeout.value_or(ssh_timeout);
    try {
      request.server = remote::AgentClient(*ssh).recording();
    } catch (const Error& error) {
      if (error.exit() == Exit::bad_input) {
        throw;
      }
      request.why_no_server = error.what();
    }
  }
  return request;
}

Exit run_doctor_on_hosts(const Arguments& arguments, Console& console) {
  arguments.refuse({"root", "save"}, "--hosts");
  const auto hosts = read_hosts(arguments, console, arguments.duration("timeout", 1s).value_or(ssh_timeout));
  const remote::HostResults results = remote::fan_out(hosts, read_doctor_request(arguments, console));
  console.show(report::describe_hosts(results, arguments.has("all")), remote::json_of(results, false));
  return results.exit_status();
}

host::Tree open_saved_tree(const std::string& root, doctor::Inquiry& inquiry) {
  host::Tree tree = host::Tree::in_directory(root);
  if (!any_of(std::array{"/etc", "/proc", "/sys", "/lib", "/var", "/nfsordma"},
              [&](const char* top) { return is_directory(root + top); })) {
    throw bad_input(fmt::format("{} has no etc, proc or sys", root),
                    "--root takes a directory that stands for /, as one that --save made does.");
  }
  if (is_directory(root + server_directory)) {
    inquiry.server = host::Tree::in_directory(root + server_directory);
  }
  return tree;
}

Exit run_doctor(const Arguments& arguments, Console& console) {
  if (arguments.has("hosts")) {
    return run_doctor_on_hosts(arguments, console);
  }
  const auto save = arguments.text("save");
  if (save && (save->empty() || (path_exists(*save) && (!is_directory(*save) || !list_directory(*save).empty())))) {
    throw bad_input(fmt::format("'{}' is not a new or empty directory", *save), "Give another --save.");
  }
  doctor::Inquiry inquiry = read_doctor_request(arguments, console).inquiry();
  const auto root = arguments.text("root");
  if (root) {
    arguments.refuse({"timeout"}, "a saved tree");
  }
  const host::Tree tree = root ? open_saved_tree(*root, inquiry) : host::Tree();
  const doctor::Diagnosis diagnosis = doctor::diagnose(tree, inquiry);
  if (save) {
    host::save_tree(tree.recording(), *save);
    if (inquiry.server) {
      host::save_tree(inquiry.server->recording(), *save + server_directory);
    }
    console.say(fmt::format("Saved the facts in {}. They name this host's addresses, exports and mounts.", *save));
  }
  console.show(report::describe_diagnosis(diagnosis, arguments.has("all")), encode(diagnosis));
  return diagnosis.exit_status();
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "find the first broken layer, and say how to fix it",
          .usages = {"doctor [HOST[:/EXPORT]] [--ssh [USER@]HOST] [--role ROLE] [--root DIR] [--save DIR]"},
          .description = R"(
Checks this host from its modules up to its mounts and its next boot, and changes nothing.
With a HOST it also probes that server over RDMA and TCP, which needs no mount and no root.
With --ssh it checks the server's own configuration too, and sets both ends side by side.
)",
          .options =
              std::vector<Option>{
                  {"role", "ROLE", "server or client (default: told from its exports and mounts)"},
                  {"port", "PORT", "the server's RDMA port (default: 20049)"},
                  {"all", "", "show the checks that passed or are unknown too"},
                  ignore_option(),
                  {"timeout", "TIME", "wait this long for ssh, the server and each mount (default: 3s to 5s)"},
                  {"save", "DIR", "write the facts there, with no secrets, for a support request"},
                  {"root", "DIR", "check a saved tree instead of this host; it may be partial"},
                  hosts_option("check these machines instead of this one")} +
              ssh_options(),
          .examples = R"(
  nfsordma doctor
  nfsordma doctor 192.0.2.1:/srv/export --ssh server --save case-1
  nfsordma doctor 192.0.2.1:/srv/export --hosts client,client2
  nfsordma doctor --root case-1 --all
)",
          .run = run_doctor};
}

}  // namespace nfsordma::cli
