#include <fmt/core.h>

#include "base/json.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "setup/apply.h"

namespace nfsordma::cli {
namespace {

using Planner = std::function<setup::Plan()>;

Planner read_server(const Arguments& arguments) {
  const auto& operands = arguments.operands(1, 2);
  const auto port =
      static_cast<std::uint16_t>(arguments.number("port", 1, 65535).value_or(default_port(Transport::rdma)));
  std::optional<setup::ExportRequest> request;
  if (operands.size() == 1) {
    arguments.refuse({"clients", "options"}, "`setup server` without a PATH");
  } else if (const auto clients = arguments.text("clients")) {
    request = {operands[1], *clients, arguments.text("options").value_or("")};
  } else {
    throw bad_input("an export needs --clients", "Name the clients' RDMA network, such as: --clients 192.0.2.0/24");
  }
  return [=] { return setup::plan_server(request, port); };
}

Planner read_planner(const Arguments& arguments) {
  const std::string& role = arguments.operands(1, 3).front();
  if (role == "rxe") {
    arguments.refuse({"clients", "port", "options"}, "`setup rxe`");
    return [netdev = arguments.operands(2, 2)[1]] { return setup::plan_rxe(netdev); };
  }
  if (role == "server") {
    return read_server(arguments);
  }
  if (role == "client") {
    arguments.refuse({"clients", "port"}, "`setup client`");
    const auto& operands = arguments.operands(3, 3);
    return [source = ExportName::parse(operands[1]), path = operands[2],
            options = arguments.text("options").value_or("")] { return setup::plan_client(source, path, options); };
  }
  throw arguments.usage_error(fmt::format("setup takes rxe, server or client, not '{}'", role));
}

void show_plan(Console& console, const setup::Plan& plan, bool dry_run, std::optional<unsigned> id) {
  using report::Paragraph;
  report::Document document{plan.changes.empty() ? "Nothing to change."
                            : dry_run            ? "A real run would make these changes, until the next reboot."
                                                 : "Made these changes, until the next reboot."};
  for (const setup::Change& change : plan.changes) {
    document.blocks.insert(document.blocks.end(),
                           {Paragraph{change.reason + ":"}, report::Code{setup::command_of(change.step)}});
  }
  for (const std::string& note : plan.notes) {
    document.blocks.emplace_back(Paragraph{note});
  }
  if (!plan.obstacle && (!dry_run || plan.changes.empty())) {
    document.blocks.emplace_back(Paragraph{plan.outcome});
  }
  Json json{{"dry_run", dry_run}, {"id", encode(id)}, {"changes", encode(plan.changes)}, {"notes", plan.notes}};
  if (plan.obstacle) {
    json["error"] = json_of(*plan.obstacle);
  }
  console.show(document, json);
}

Exit run_setup(const Arguments& arguments, Console& console) {
  const Planner make_plan = read_planner(arguments);
  if (!arguments.has("temporary")) {
    throw bad_input("this release changes only the running system, and its changes end at a reboot",
                    "Add --temporary if that will do.");
  }
  const bool dry_run = arguments.has("dry-run");
  std::optional<setup::Journal> journal;
  if (!dry_run && ::geteuid() == 0) {
    journal.emplace(setup::temporary_journal);
  }
  const setup::Plan plan = make_plan();
  if (dry_run) {
    show_plan(console, plan, true, std::nullopt);
  }
  if (plan.obstacle) {
    throw Error(*plan.obstacle);
  }
  if (!dry_run && !journal) {
    throw cannot_test("setup needs root", "Run it with sudo, or add --dry-run to see what it would do.");
  }
  if (journal) {
    const auto id = plan.changes.empty()
                        ? std::nullopt
                        : std::optional(setup::apply(plan, arguments.command_line(), *journal, console.observer()).id);
    show_plan(console, plan, false, id);
  }
  return Exit::ok;
}

}  // namespace

Command setup_command() {
  return {.name = "setup",
          .summary = "turn on NFS over RDMA: the device, the server or the client",
          .usages = {"setup rxe NETDEV --temporary", "setup server [PATH --clients CIDR] --temporary",
                     "setup client HOST:/EXPORT MOUNTPOINT --temporary"},
          .description = R"(
  rxe      gives an ordinary network interface a Soft-RoCE device; not needed with an RDMA card
  server   adds the RDMA listener beside TCP, with no restart, and exports PATH
  client   mounts an export over RDMA, and proves that it is

Each plans first, journals every change before making it, and takes them back if one fails.
A second run changes nothing.
)",
          .options = {{"dry-run", "", "show the changes, and make none"},
                      {"temporary", "", "change only the running system; required in this release"},
                      {"clients", "CIDR", "who may mount PATH"},
                      {"port", "PORT", "the server's RDMA port (default: 20049)"},
                      {"options", "OPTS", "more export options (server) or mount options (client)"}},
          .examples = R"(
  nfsordma setup rxe eth1 --temporary
  nfsordma setup server /srv/export --clients 192.0.2.0/24 --temporary --dry-run
  nfsordma setup client 192.0.2.1:/srv/export /mnt/data --temporary --options vers=4.1
)",
          .run = run_setup};
}

}  // namespace nfsordma::cli
