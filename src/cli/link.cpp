#include <fmt/core.h>

#include "agent/agent.h"
#include "base/json.h"
#include "base/socket.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "link/session.h"
#include "report/link_report.h"
#include "verbs/endpoint.h"

namespace nfsordma::cli {
namespace {

constexpr Duration listen_timeout = 30min;

std::uint16_t control_port(const Arguments& arguments) {
  return static_cast<std::uint16_t>(arguments.number("port", 1, 65535).value_or(link::default_control_port));
}

Exit listen_for_client(const Arguments& arguments, Console& console) {
  arguments.operands(0, 0);
  arguments.refuse({"op", "latency", "size", "depth", "time", "warmup", "reverse", "wait", "ssh", "agent-path"},
                   "--listen: the client chooses the test");
  const Fd listener = agent::listen_for_link_clients(control_port(arguments));
  console.say(fmt::format("Waiting for one client on TCP port {}.", control_port(arguments)));
  const std::string client = agent::serve_one_link_client(listener, Deadline(listen_timeout));
  console.show({fmt::format("Served {}, which has the results.", client)},
               {{"client", client}, {"results", Json::array()}});
  return Exit::ok;
}

std::vector<link::Test> read_tests(const Arguments& arguments) {
  const auto mode = arguments.has("latency") ? link::Mode::latency : link::Mode::bandwidth;
  const auto chosen = arguments.choice<link::Op>("op");
  if (mode == link::Mode::latency || chosen == link::Op::tcp) {
    arguments.refuse({"depth"},
                     mode == link::Mode::latency ? "--latency, which keeps one message in flight" : "--op tcp");
  }
  std::vector<link::Test> tests;
  for (const link::Op op :
       chosen ? std::vector{*chosen} : std::vector{link::Op::write, link::Op::read, link::Op::send, link::Op::tcp}) {
    link::Test& test = tests.emplace_back(link::default_test(op, mode));
    test.initiator = arguments.has("reverse") ? link::End::server : link::End::client;
    test.size = arguments.size("size").value_or(test.size);
    test.depth = op == link::Op::tcp ? 1 : arguments.number("depth", 1, link::max_depth).value_or(test.depth);
    test.time = arguments.duration("time").value_or(test.time);
    test.warmup = arguments.duration("warmup", 0s).value_or(std::min(test.warmup, test.time / 5));
    test.waiting = arguments.choice<verbs::Waiting>("wait").value_or(test.waiting);
    link::validate(test);
  }
  return tests;
}

void show_results(Console& console, const std::string& host, const Address& server,
                  const std::vector<link::Result>& results, Json json) {
  const auto facts = host::collect_facts(source_address_for(server));
  json.update({{"host", host}, {"client_host", encode(facts)}, {"results", encode(results)}});
  console.show(report::describe_link(host, results, facts.emulated), json);
}

Exit run_link(const Arguments& arguments, Console& console) {
  if (arguments.has("listen")) {
    return listen_for_client(arguments, console);
  }
  const std::string& host = arguments.operands(1, 1).front();
  const auto tests = read_tests(arguments);
  const auto ssh = read_ssh(arguments);
  if (ssh) {
    arguments.refuse({"port"}, "--ssh, which needs no control port");
  }
  const Address server = resolve(host).with_port(control_port(arguments));
  if (tests.front().op != link::Op::tcp) {
    verbs::require_device();
  }
  const auto remote = ssh ? std::make_unique<agent::Remote>(*ssh) : std::make_unique<agent::Remote>(server);
  std::vector<link::Result> results;
  try {
    for (const link::Test& test : tests) {
      results.push_back(link::run_test(remote->channel(), server, test, console.observer().progress));
    }
  } catch (const Error& error) {
    if (!results.empty()) {
      show_results(console, host, server, results, {{"error", json_of(error)}});
    }
    throw;
  }
  show_results(console, host, server, results, Json::object());
  return Exit::ok;
}

}  // namespace

Command link_command() {
  return {.name = "link",
          .summary = "measure the raw link: RDMA Write, Read and Send, and TCP",
          .usages = {"link HOST [--ssh [USER@]HOST] [OPTIONS]", "link --listen [--port PORT]"},
          .description = R"(
Measures bandwidth or latency to the address HOST, with no NFS involved. It connects as NFS does,
so device, port and GID follow from the address. The other host runs nfsordma too: through --ssh,
or started by hand with --listen, which serves one client and exits.
)",
          .options = std::vector<Option>{{"op", choices<link::Op>(), "what to test (default: all four)"},
                                         {"latency", "", "latency instead of bandwidth"},
                                         {"size", "SIZE", "bytes a message (default: 64k; 2 for latency)"},
                                         {"depth", "N", "RDMA messages in flight (default: 128)"},
                                         {"time", "TIME", "length of each test (default: 5s)"},
                                         {"warmup", "TIME", "untimed lead-in (default: up to 500ms)"},
                                         {"reverse", "", "the server posts the requests, as it does for NFS"},
                                         {"wait", choices<verbs::Waiting>(),
                                          "auto polls on hardware, and sleeps on software RDMA"},
                                         {"listen", "", "be the other host"},
                                         {"port", "PORT", "the TCP port of --listen (default: 18520)"}} +
                     ssh_options(),
          .examples = R"(
  nfsordma link 192.0.2.1 --ssh server                        bandwidth, all four ways
  nfsordma link 192.0.2.1 --ssh server --op write --reverse   the ceiling for NFS reads
  nfsordma link --listen                                      on one host, and on the other:
  nfsordma link 192.0.2.1 --op send --latency
)",
          .run = run_link};
}

}  // namespace nfsordma::cli
