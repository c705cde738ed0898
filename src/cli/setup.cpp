#include <sys/stat.h>

#include <fmt/format.h>

#include "base/json.h"
#include "base/ranges.h"
#include "cli/arguments.h"
#include "cli/far_setup.h"
#include "cli/shared_options.h"
#include "report/describe.h"
#include "setup/apply.h"

namespace nfsordma::cli {
namespace {

using MakePlan = std::function<setup::Plan(const setup::Situation&)>;

MakePlan read_device(const Arguments& arguments, const std::string& driver) {
  arguments.refuse({"clients", "port", "options", "max-block-size", "tos", "restart"},
                   fmt::format("`setup {}`", driver));
  if (driver == "siw") {
    arguments.refuse({"link-local"}, "`setup siw`");
  }
  const setup::DeviceRequest request{driver, arguments.operands(2, 2)[1], arguments.has("link-local")};
  return [=](const setup::Situation& situation) { return setup::plan_device(situation, request); };
}

MakePlan read_server(const Arguments& arguments) {
  arguments.refuse({"link-local"}, "`setup server`");
  const auto& operands = arguments.operands(1, 2);
  setup::ServerRequest request{.port = arguments.number("port", 1, 65535),
                               .block_size = arguments.size("max-block-size"),
                               .tos = arguments.number("tos", 0, UINT8_MAX)};
  if (const auto threads = arguments.number("threads", 1, setup::most_threads)) {
    request.values[setup::ServerValue::threads] = *threads;
  }
  if (const auto credits = arguments.number("credits", setup::fewest_credits, setup::most_credits)) {
    request.values[setup::ServerValue::credits] = *credits;
  }
  if (operands.size() == 1) {
    arguments.refuse({"clients", "options"}, "`setup server` without a PATH");
  } else if (const auto clients = arguments.text("clients")) {
    request.exported = {operands[1], *clients, arguments.text("options").value_or("")};
  } else {
    throw bad_input("an export needs --clients", "Name the clients' RDMA network, such as: --clients 192.0.2.0/24");
  }
  return [=](const setup::Situation& situation) { return setup::plan_server(situation, request); };
}

MakePlan read_client(const Arguments& arguments) {
  arguments.refuse({"clients", "port", "link-local", "max-block-size", "restart"}, "`setup client`");
  const auto tos = arguments.number("tos", 0, UINT8_MAX);
  if (tos && arguments.operands(1, 3).size() == 1) {
    arguments.refuse({"options", "trunk"}, "`setup client` without a mount");
    return [=](const setup::Situation& situation) { return setup::plan_client_tos(situation, *tos); };
  }
  const auto& operands = arguments.operands(3, 3);
  const setup::ClientRequest request{ExportName::parse(operands[1]), operands[2],
                                     arguments.text("options").value_or(""), tos, arguments.all("trunk")};
  return [=](const setup::Situation& situation) { return setup::plan_client(situation, request); };
}

// A real run plans under the journal's lock. Without root it only plans, so that bad input is named first.
setup::Situation take_stock(const Arguments& arguments, setup::Journal& journal) {
  if (!arguments.has("dry-run") && ::geteuid() == 0) {
    ::umask(022);
    journal.lock();
  }
  return {{}, journal.entries(), arguments.has("temporary"), arguments.has("restart"), arguments.has("force")};
}

void require_clear_way(const Arguments& arguments, const std::optional<Error>& obstacle) {
  if (obstacle) {
    throw Error(*obstacle);
  }
  if (!arguments.has("dry-run") && ::geteuid() != 0) {
    throw cannot_test(
        "setup needs root",
        "Run it with sudo, or add --dry-run to see what it would do. With --ssh or --hosts, log in as root@HOST.");
  }
}

Json with_obstacle(Json json, const std::optional<Error>& obstacle) {
  if (obstacle) {
    json["error"] = json_of(*obstacle);
  }
  return json;
}

void show_plan(Console& console, const setup::Plan& plan, bool dry_run, std::optional<unsigned> id) {
  std::vector<std::string> notes = plan.warnings;
  append(notes, plan.notes);
  Json changes = encode(plan.to_do());
  for (Json& change : changes) {
    change.erase("state");
  }
  console.show(
      report::describe_setup(plan, dry_run, id),
      with_obstacle({{"dry_run", dry_run}, {"id", encode(id)}, {"changes", changes}, {"notes", notes}}, plan.obstacle));
}

void show_warnings(Console& console, const setup::Plan& plan) {
  for (const std::string& warning : plan.warnings) {
    if (console.wants_json()) {
      console.say(warning);
    } else {
      console.print(report::render_text({"", {report::notice(warning)}}, console.wants_colour()) + "\n");
    }
  }
}

Exit run_plan(const Arguments& arguments, Console& console, const MakePlan& make_plan) {
  setup::Journal journal;
  const setup::Plan plan = make_plan(take_stock(arguments, journal));
  if (arguments.has("dry-run")) {
    show_warnings(console, plan);
    show_plan(console, plan, true, std::nullopt);
  }
  require_clear_way(arguments, plan.obstacle);
  if (!arguments.has("dry-run")) {
    show_warnings(console, plan);
    show_plan(console, plan, false, setup::apply(plan, arguments.command_line(), journal, console.passing_observer()));
  }
  return Exit::ok;
}

std::optional<std::uint64_t> read_undo(const Arguments& arguments) {
  arguments.refuse({"temporary", "clients", "port", "options", "link-local", "max-block-size", "tos"}, "`setup undo`");
  const auto& operands = arguments.operands(1, 2);
  const auto id = operands.size() == 2 ? parse_number(operands[1]) : std::nullopt;
  if (operands.size() == 2 && (!id || *id > UINT32_MAX)) {
    throw bad_input(fmt::format("'{}' is not the number of a setup", operands[1]),
                    "`nfsordma setup status` lists them.");
  }
  return id;
}

Exit run_undo(const Arguments& arguments, Console& console, std::optional<std::uint64_t> id) {
  setup::Journal journal;
  const setup::UndoPlan plan = setup::plan_undo(take_stock(arguments, journal), id);
  const bool dry_run = arguments.has("dry-run");
  if (!dry_run) {
    require_clear_way(arguments, plan.obstacle);
    setup::undo(plan, journal, console.passing_observer());
  }
  console.show(report::describe_undo(plan, dry_run),
               with_obstacle({{"dry_run", dry_run}, {"changes", encode(plan.reversals)}}, plan.obstacle));
  require_clear_way(arguments, plan.obstacle);
  return plan.has(setup::Fate::changed) ? Exit::failed : Exit::ok;
}

Exit run_status(Console& console) {
  const auto setups = setup::read_status({{}, setup::Journal().entries()});
  console.show(report::describe_setups(setups), {{"setups", encode(setups)}});
  return any_of(setups, [](const setup::SetupStatus& each) { return each.has_drifted(); }) ? Exit::failed : Exit::ok;
}

// Checks the whole command line, and returns what it asks of this host.
std::function<Exit()> read_setup(const Arguments& arguments, Console& console) {
  const std::string& what = arguments.operands(1, 3).front();
  const auto planning = [&](const MakePlan& make_plan) {
    return [&, make_plan] { return run_plan(arguments, console, make_plan); };
  };
  if (what != "server") {
    arguments.refuse({"threads", "credits"}, "anything but `setup server`");
  }
  if (what != "client") {
    arguments.refuse({"trunk"}, "anything but `setup client`");
  }
  if (what == "undo") {
    return [&, id = read_undo(arguments)] { return run_undo(arguments, console, id); };
  }
  arguments.refuse({"force"}, "anything but `setup undo`");
  if (what == "rxe" || what == "siw") {
    return planning(read_device(arguments, what));
  }
  if (what == "server" || what == "client") {
    return planning(what == "server" ? read_server(arguments) : read_client(arguments));
  }
  if (what != "status") {
    throw arguments.usage_error(fmt::format("setup takes rxe, siw, server, client, status or undo, not '{}'", what));
  }
  arguments.operands(1, 1);
  arguments.refuse(
      {"dry-run", "temporary", "restart", "clients", "port", "options", "link-local", "max-block-size", "tos"},
      "`setup status`");
  return [&] { return run_status(console); };
}

Exit run_setup(const Arguments& arguments, Console& console) {
  const auto run_here = read_setup(arguments, console);
  if (arguments.has("ssh") || arguments.has("hosts")) {
    return run_far_setup(arguments, console);
  }
  arguments.refuse({"agent-path"}, "a run without --ssh or --hosts");
  return run_here();
}

}  // namespace

Command setup_command() {
  return {.name = "setup",
          .summary = "turn on NFS over RDMA, now and at boot, or take that back",
          .usages = {"setup rxe|siw NETDEV", "setup server [PATH --clients CIDR]",
                     "setup client HOST:/EXPORT MOUNTPOINT", "setup client --tos N", "setup status", "setup undo [ID]"},
          .description = R"(
  rxe, siw   give an interface a Soft-RoCE or SoftiWARP device; not needed with an RDMA card
  server     adds the RDMA listener beside TCP, with no restart, and makes and exports PATH
  client     mounts an export over RDMA, and proves that it is
  status     shows what is in place, and exits with 1 if something has drifted
  undo       takes back one setup, or all

Setup writes only drop-in files of its own. It journals every change before making it, and takes
them back if one fails. A second run changes nothing, unless it gives other --options.
)",
          .options = {{"dry-run", "", "show the changes, and make none"},
                      {"temporary", "", "change only the running system, until the next reboot"},
                      {"clients", "CIDR", "who may mount PATH"},
                      {"port", "PORT", "the server's RDMA port (default: the one in nfs.conf, or 20049)"},
                      {"options", "OPTS", "more export options (server) or mount options (client)"},
                      {"trunk", "ADDRESS", "client: also use this address of the server; repeat it for more paths"},
                      {"max-block-size", "SIZE", "the most that the server moves in one call, such as 1m"},
                      {"threads", "N", "server: the number of nfsd threads"},
                      {"credits", "N", "server: the calls that each new RDMA connection may have in flight"},
                      {"tos", "N", "server, client: the ToS of new RoCE connections, such as 106 for DSCP 26"},
                      {"restart", "", "allow a restart of the NFS server, where a change needs one"},
                      {"force", "", "undo: remove an export even if clients may have it mounted"},
                      {"link-local", "", "rxe: add the EUI-64 address that tools using GID 0 need"},
                      {"ssh", "[USER@]HOST", "do it on that host instead of this one, through your own ssh"},
                      hosts_option("do it on these machines instead of this one"),
                      agent_path_option()},
          .examples = R"(
  nfsordma setup rxe eth1
  nfsordma setup server /srv/export --clients 192.0.2.0/24 --dry-run
  nfsordma setup client 192.0.2.1:/srv/export /mnt/data --options vers=4.1
  nfsordma setup client 192.0.2.1:/srv/export /mnt/data --hosts client,client2
  nfsordma setup undo --restart --ssh server
)",
          .run = run_setup};
}

}  // namespace nfsordma::cli
