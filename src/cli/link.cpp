#include <fmt/format.h>

#include "agent/agent.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/socket.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "host/network.h"
#include "link/session.h"
#include "report/describe.h"

namespace nfsordma::cli {
namespace {

constexpr Duration listen_timeout = 30min;
constexpr std::uint64_t default_memory_granted = 512_MiB;

std::uint16_t control_port(const Arguments& arguments) {
  return static_cast<std::uint16_t>(arguments.number("port", 1, 65535).value_or(link::default_control_port));
}

std::optional<Address> own_address(const Arguments& arguments, const std::string& option) {
  const auto text = arguments.text(option);
  const auto address = Address::parse(text.value_or(""));
  if (text && (!address || !host::interface_with(*address))) {
    throw bad_input(fmt::format("--{} takes an address of this host, and '{}' is none", option, *text));
  }
  return address;
}

[[noreturn]] void serve_until_interrupted(const Fd& listener, const link::Allowance& allowance, Console& console) {
  while (true) {
    try {
      if (wait_readable(listener.get(), Deadline(listen_timeout))) {
        console.say(fmt::format("Served {}.", agent::serve_one_link_client(listener, Deadline(1s), allowance)));
      }
    } catch (const Error& error) {
      console.say(fmt::format("A client's test failed: {}.", error.what()));
      pause_for(100ms);
    }
  }
}

Exit listen_for_clients(const Arguments& arguments, Console& console) {
  arguments.operands(0, 0);
  arguments.refuse(
      {"op",     "latency", "size", "depth",  "jobs",   "queues",    "time", "warmup",      "reverse", "both",
       "verify", "wait",    "tos",  "source", "device", "gid-index", "cpus", "server-cpus", "ssh",     "agent-path"},
      "--listen: the client chooses the test");
  const link::Allowance allowance{arguments.size("max-memory").value_or(default_memory_granted),
                                  own_address(arguments, "bind")};
  const Fd listener = agent::listen_for_link_clients(control_port(arguments), allowance.address);
  const bool keeps = arguments.has("keep");
  console.say(fmt::format("Waiting for {} on TCP port {}.", keeps ? "clients" : "one client", control_port(arguments)));
  if (keeps) {
    serve_until_interrupted(listener, allowance, console);
  }
  const std::string client = agent::serve_one_link_client(listener, Deadline(listen_timeout), allowance);
  console.show({fmt::format("Served {}, which has the results.", client)},
               {{"client", client}, {"results", Json::array()}});
  return Exit::ok;
}

// "64k", "4k,64k", or "2-8m", which doubles.
std::vector<std::uint64_t> read_sizes(const Arguments& arguments) {
  const std::string text = arguments.text("size").value_or("");
  if (!arguments.has("size")) {
    return {};
  }
  if (!mentions(text, {",", "-", "all"}) || text.starts_with('-')) {
    return {*arguments.size("size")};
  }
  std::vector<std::uint64_t> sizes;
  for (const std::string_view part : split(text == "all" ? std::string_view("2-8m") : text, ',')) {
    const auto low = parse_size(split_once(part, '-').first);
    const auto high = mentions(part, {"-"}) ? parse_size(split_once(part, '-').second) : low;
    if (!low || !high || *low == 0 || *low > *high || *high > link::max_message_size) {
      throw bad_input(fmt::format("--size cannot take '{}'", part),
                      "Write sizes from 1 to 64m, as 64k, 4k,64k, 2-8m or all.");
    }
    for (std::uint64_t size = *low; size <= *high; size *= 2) {
      add_once(sizes, size);
    }
  }
  return sizes;
}

link::Test read_test(const Arguments& arguments, link::Test test, bool is_sweep) {
  test.initiator = arguments.has("reverse") ? link::End::server : link::End::client;
  test.both = arguments.has("both");
  test.verify = arguments.has("verify");
  test.jobs = arguments.number("jobs", 1, link::max_jobs).value_or(1);
  if (test.op != link::Op::tcp) {
    test.depth = arguments.number("depth", 1, link::max_depth).value_or(test.depth);
    test.queues = arguments.number("queues", 1, link::max_queues).value_or(1);
    test.tos = arguments.number("tos", 0, UINT8_MAX);
  }
  test.time = arguments.duration("time").value_or(is_sweep ? 1s : test.time);
  test.warmup = arguments.duration("warmup", 0s).value_or(std::min(test.warmup, test.time / 5));
  test.waiting = arguments.choice<verbs::Waiting>("wait").value_or(test.waiting);
  link::validate(test);
  return test;
}

std::vector<link::Test> read_tests(const Arguments& arguments) {
  using enum link::Op;
  const auto mode = arguments.has("latency") ? link::Mode::latency : link::Mode::bandwidth;
  const auto chosen = arguments.choices_made<link::Op>("op");
  if (mode == link::Mode::latency) {
    arguments.refuse({"depth", "queues", "both", "verify"}, "--latency, which keeps one message in flight");
  }
  if (chosen == std::vector{tcp}) {
    arguments.refuse({"depth", "queues", "tos"}, "--op tcp");
  }
  if (arguments.has("both")) {
    arguments.refuse({"reverse"}, "--both");
  }
  const auto sizes = read_sizes(arguments);
  std::vector<link::Test> tests;
  for (const link::Op op : chosen.empty() ? std::vector{write, read, send, tcp} : chosen) {
    for (std::size_t index = 0; index < std::max<std::size_t>(sizes.size(), 1); ++index) {
      const auto size = sizes.empty() ? std::nullopt : std::optional(sizes[index]);
      tests.push_back(read_test(arguments, link::default_test(op, mode, size), sizes.size() > 1));
    }
  }
  return tests;
}

// A default shrinks to what the port takes, and a sweep ends there. One size that was asked for is refused.
void fit_to_port(std::vector<link::Test>& tests, const verbs::PortLimits& limits, bool is_size_given) {
  std::vector<link::Test> fitted;
  for (link::Test test : tests) {
    const std::uint64_t largest = link::largest_message(test.op, limits);
    test.size = is_size_given ? test.size : std::min(test.size, largest);
    if (test.size <= largest ||
        !any_of(tests, [&](const auto& each) { return each.op == test.op && each.size <= largest; })) {
      link::require_within(fitted.emplace_back(test), limits);
    }
  }
  tests = fitted;
}

link::LocalPort read_local_port(const Arguments& arguments) {
  link::LocalPort local_port{.source = own_address(arguments, "source"),
                             .gid_index = arguments.number("gid-index", 0, 255)};
  if (const auto text = arguments.text("device")) {
    const auto port = parse_number(split_once(*text, ':').second);
    if (mentions(*text, {":"}) && (!port || *port > 255)) {
      throw bad_input(fmt::format("--device takes NAME or NAME:PORT, not '{}'", *text));
    }
    local_port.device = split_once(*text, ':').first;
    local_port.port = port;
  }
  return local_port;
}

void show_results(Console& console, const std::string& host, const host::HostFacts& facts,
                  const std::vector<link::Result>& results, Json json) {
  json.update({{"host", host}, {"client_host", encode(facts)}, {"results", encode(results)}});
  console.show(report::describe_link(host, results, facts.emulated), json);
}

Exit run_link(const Arguments& arguments, Console& console) {
  if (arguments.has("listen")) {
    return listen_for_clients(arguments, console);
  }
  arguments.refuse({"bind", "keep", "max-memory"}, "a client; it is for --listen");
  const std::string& host = arguments.operands(1, 1).front();
  auto tests = read_tests(arguments);
  const auto ssh = read_ssh(arguments, console);
  if (ssh) {
    arguments.refuse({"port"}, "--ssh, which needs no control port");
  }
  link::Endpoints ends{
      {}, read_local_port(arguments), read_cpus(arguments, "cpus"), read_cpus(arguments, "server-cpus")};
  require_allowed(ends.client_cpus);
  ends.server = resolve(host).with_port(control_port(arguments));
  if (any_of(tests, [](const link::Test& each) { return each.op != link::Op::tcp; })) {
    fit_to_port(tests, link::limits_toward(ends), arguments.has("size"));
  }
  const auto agent =
      ssh ? std::make_unique<remote::AgentClient>(*ssh) : std::make_unique<remote::AgentClient>(ends.server);
  // Now, since a fault may take the route away.
  const auto facts = host::collect_facts(ends.local_port.address_toward(ends.server, source_address_for(ends.server)));
  std::vector<link::Result> results;
  const auto show_finished = [&](const Error& error) {
    if (!results.empty()) {
      show_results(console, host, facts, results, {{"error", json_of(error)}});
    }
  };
  try {
    for (const link::Test& test : tests) {
      results.push_back(link::run_test(agent->channel(), ends, test, console.observer().progress));
    }
  } catch (const Error& error) {
    show_finished(error);
    throw;
  } catch (const Interrupted& interrupt) {
    show_finished(as_error(interrupt));
    throw;
  }
  show_results(console, host, facts, results, Json::object());
  return Exit::ok;
}

}  // namespace

Command link_command() {
  return {.name = "link",
          .summary = "measure the raw link: RDMA Write, Read and Send, and TCP",
          .usages = {"link HOST [--ssh [USER@]HOST] [OPTIONS]",
                     "link --listen [--bind ADDRESS] [--port PORT] [--keep] [--max-memory SIZE]"},
          .description = R"(
Measures bandwidth or latency to the address HOST, with no NFS involved. It connects as NFS does,
so device, port and GID follow from the address. The other host runs nfsordma too: through --ssh,
or started by hand with --listen, which serves one client and exits.
)",
          .options =
              std::vector<Option>{
                  {"op", "OP", choices<link::Op>() + "; repeatable (default: all but ud)"},
                  {"latency", "", "latency instead of bandwidth"},
                  {"size", "SIZES",
                   "bytes a message (default: 64k; 1m for tcp; 2 for latency). 4k,64k is a list, 2-8m doubles, and so "
                   "does all"},
                  {"depth", "N", "messages in flight on a queue pair (default: 128, or 32 MiB)"},
                  {"jobs", "N", "threads, each with its own connections (default: 1)"},
                  {"queues", "N", "queue pairs of each thread (default: 1)"},
                  {"time", "TIME", "length of each test (default: 5s; 1s in a sweep)"},
                  {"warmup", "TIME", "untimed lead-in (default: up to 500ms)"},
                  {"reverse", "", "the server posts the requests, as it does for NFS"},
                  {"both", "", "both ends do, at once"},
                  {"verify", "", "check every payload, which slows the test"},
                  {"wait", choices<verbs::Waiting>(), "auto polls on hardware, and sleeps on software RDMA"},
                  {"tos", "N", "the ToS of the RDMA tests, such as 106 for DSCP 26 (default: the one that NFS gets)"},
                  {"source", "ADDRESS", "leave by this address of ours"},
                  {"device", "NAME[:PORT]", "leave by this RDMA port"},
                  {"gid-index", "N", "leave by this RoCE GID"},
                  {"cpus", "LIST", "pin our threads, as in 2,4-7 (default: the card's NUMA node)"},
                  {"server-cpus", "LIST", "the same for the server's"},
                  {"listen", "", "be the other host"},
                  {"port", "PORT", "the TCP port of --listen (default: 18520)"},
                  {"bind", "ADDRESS", "listen on this address alone"},
                  {"keep", "", "serve one client after another, until Ctrl-C"},
                  {"max-memory", "SIZE", "the most that a client's test may take (default: 512m)"}} +
              ssh_options(),
          .examples = R"(
  nfsordma link 192.0.2.1 --ssh server                        bandwidth, all four ways
  nfsordma link 192.0.2.1 --ssh server --op write --reverse   the ceiling for NFS reads
  nfsordma link 192.0.2.1 --ssh server --op write --size all --jobs 4
  nfsordma link --listen                                      on one host, and on the other:
  nfsordma link 192.0.2.1 --op send --latency
)",
          .run = run_link};
}

}  // namespace nfsordma::cli
