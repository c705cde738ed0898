#include "compare/hosts.h"

#include <fmt/core.h>

#include "base/isolate.h"
#include "base/socket.h"
#include "doctor/preflight.h"
#include "link/session.h"

namespace nfsordma::compare {
namespace {

// Only a backstop: the link test has shorter deadlines of its own, with better words.
constexpr Duration link_silence = 60s;

constexpr const char* needs_ssh = "it needs nfsordma on the server too, reached with --ssh";
constexpr const char* would_exceed_rate = "it would load the server beyond --rate";

}  // namespace

Hosts::Hosts(const Request& request, const Address& server, Record& record, const Observer& observer)
    : request_(request), server_(server), record_(record), observer_(observer) {
  record.client = host::collect_facts(source_address_for(server));
  if (request.ssh) {
    meet_server();
  }
  if (!request.ssh || request.rate) {
    record.link.not_measured = record.disk.not_measured = request.ssh ? would_exceed_rate : needs_ssh;
  }
  const auto theirs = remote_ ? std::optional(host::survey(remote_->tree())) : std::nullopt;
  for (const doctor::Finding& finding :
       doctor::find_speed_limits(host::survey({}), theirs, host::find_route(request.target.host, server))) {
    record.host_findings.push_back(
        {finding.id, fmt::format("{}{} {}", finding.end == doctor::End::server ? "On the server: " : "",
                                 finding.summary, finding.advice)});
  }
  take_idle_load();
}

void Hosts::meet_server() {
  remote_.emplace(*request_.ssh);
  record_.server = remote_->facts(server_);
  if (!record_.server->netdev) {
    throw bad_input(fmt::format("--ssh {} leads to {}, which does not have the address {}", request_.ssh->destination,
                                record_.server->name, server_.host()),
                    "Give --ssh the NFS server itself, or leave it out.");
  }
  record_.storage = remote_->storage(request_.target.path + "/" + request_.place.subfolder, record_.client.address);
}

void Hosts::take_idle_load() {
  const trial::Gauges both = gauges();
  const auto server = both.server ? std::optional(both.server()) : std::nullopt;
  const host::Vitals client = both.client();
  pause_for(500ms);
  record_.client_load = both.client().since(client).load();
  record_.server_load = server ? std::optional(both.server().since(*server).load()) : std::nullopt;
}

void Hosts::measure_link(const std::vector<link::Test>& tests, const std::function<void()>& save) {
  try {
    for (const link::Test& test : tests) {
      const auto run = [&](Pulse& pulse) {
        pulse.begin("link: " + test.description(), link_silence);
        return link::run_test(remote_->channel(), {server_}, test,
                              [&](const std::string& /*activity*/, double done) { pulse.advance(done); });
      };
      record_.link.results.push_back(run_isolated(run, observer_.progress));
      save();
    }
  } catch (const Error& error) {
    record_.link.not_measured = error.what();
    observer_.say(fmt::format("The link baseline stopped: {}. {}", error.what(), error.fix()));
    remote_.reset();
  }
  // An agent that has served a link test holds the RDMA devices and their threads, and must fork no more.
  try {
    if (!tests.empty()) {
      remote_.emplace(*request_.ssh);
    }
  } catch (const Error& error) {
    record_.disk.not_measured = error.what();
  }
}

// Last, since it changes what the server has in its cache.
void Hosts::measure_disk(const trial::Scratch& scratch) {
  try {
    for (const Workload* workload : remote_ ? record_.bulk_workloads() : std::vector<const Workload*>()) {
      observer_.progress("the server's own storage: " + workload->name, 0);
      record_.disk.results.push_back(
          {workload->name, remote_->disk({request_.target.path, request_.place.inside(scratch.folder).subfolder,
                                          scratch.files.names, workload->job, request_.place.timeout})});
    }
  } catch (const Error& error) {
    record_.disk.not_measured = error.what();
  }
}

trial::Gauges Hosts::gauges() {
  trial::Gauges both{[gauge = gauge_of(record_.client)] { return host::read_vitals(gauge); }};
  if (remote_) {
    both.server = [this, gauge = gauge_of(*record_.server)] { return remote_->vitals(gauge); };
  }
  return both;
}

void Hosts::keep_agent() {
  if (remote_) {
    remote_->keep_alive();
  }
}

void Hosts::check_on_agent(const trial::Outcome& outcome) {
  if (remote_ && !outcome.server_vitals && !outcome.is_void()) {
    remote_.reset();
    record_.disk.not_measured = "the agent stopped answering";
    observer_.warn("nfsordma on the server stopped answering, so its cost is missing from the later trials.");
  }
}

}  // namespace nfsordma::compare
