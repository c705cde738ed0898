#include "survey/probe.h"

#include "base/isolate.h"
#include "base/ranges.h"
#include "base/text.h"
#include "nfs/client.h"
#include "nfs/ping.h"

namespace nfsordma::survey {
namespace {

// Around the packet sizes of RoCE and an Ethernet frame. The last goes by RDMA Read, in packets of full size.
constexpr std::array<std::size_t, 5> ping_sizes{256, 1100, 1800, 3500, 64_KiB};
constexpr Duration ping_timeout = 2s;

// A child's own timeout says more than ours, so it gets to come first.
constexpr Duration margin = 1s;

Attempt attempt_of(const ChildResult& outcome) {
  return outcome.error ? Attempt{outcome.error->what(), outcome.error->code()} : Attempt{};
}

TransportProbe transport_probe(std::uint16_t port, const ChildResult& outcome) {
  return {port, attempt_of(outcome),
          outcome.error ? std::vector<std::string>() : decode<std::vector<std::string>>(outcome.result)};
}

// One lost call could be chance. It is the size only if it is lost twice, and a small one between them is not.
SizeSweep climb(const nfs::TransportAddress& address, const std::string& version) {
  SizeSweep sweep;
  for (const std::size_t size : ping_sizes) {
    if (!nfs::ping(address, version, size)) {
      if (!nfs::ping(address, version, ping_sizes.front())) {
        throw cannot_test("the server stopped answering");
      }
      if (!nfs::ping(address, version, size)) {
        sweep.lost = size;
        break;
      }
    }
    sweep.answered = size;
  }
  return sweep;
}

void probe_further(const ProbeRequest& request, Probe& found) {
  const bool opens = request.path && contains(found.rdma.versions, "4.1");
  const auto ask = [&](std::size_t question) {
    if (question == 0) {
      return encode(climb({request.address.with_port(request.rdma_port), Transport::rdma, ping_timeout},
                          found.rdma.versions.front()));
    }
    nfs::connect({.name = {request.host, *request.path},
                  .address = request.address,
                  .transport = Transport::rdma,
                  .version = nfs::Version::v4_1,
                  .port = request.rdma_port,
                  .timeout = 2 * ping_timeout});
    return Json();
  };
  const auto outcomes = run_together(opens ? 2 : 1, ask, 3 * ping_timeout + margin);
  found.sweep = outcomes[0].error ? std::nullopt : std::optional(decode<SizeSweep>(outcomes[0].result));
  found.opening = opens ? std::optional(attempt_of(outcomes[1])) : std::nullopt;
}

}  // namespace

ProbeRequest probe_of(const std::string& target, std::uint16_t rdma_port) {
  // With a dead server, this, ssh's timeout and the probe's own must stay within 15 s.
  constexpr Duration name_timeout = 5s;
  const auto name = mentions(target, {"/"}) ? std::optional(ExportName::parse(target)) : std::nullopt;
  const std::string host = name ? name->host : target;
  return {host, resolve(host, name_timeout), rdma_port, name ? std::optional(name->path) : std::nullopt};
}

// Always in children: librdmacm keeps its devices open for good, and they would be useless to later children.
Probe probe(const ProbeRequest& request) {
  const auto versions = [&](Transport transport, std::uint16_t port) {
    return encode(nfs::offered_versions({request.address.with_port(port), transport, request.timeout}));
  };
  const std::vector<std::function<Json()>> questions{
      [&] { return versions(Transport::rdma, request.rdma_port); },
      [&] { return versions(Transport::tcp, default_port(Transport::tcp)); },
      [&] { return encode(nfs::list_exports(request.address, request.timeout)); }};
  const auto ask = [&](std::size_t count) {
    return run_together(
        count, [&](std::size_t index) { return questions.at(index)(); }, request.timeout + margin);
  };
  auto outcomes = ask(request.is_rdma_enough ? 1 : questions.size());
  // RDMA again, beside the others: a server that had only stalled would else seem to answer over TCP alone.
  if (request.is_rdma_enough && outcomes[0].error) {
    outcomes = ask(questions.size());
  }
  outcomes.resize(questions.size(), {{}, cannot_test("it was not tried")});
  Probe found{.route = host::find_route(request.host, request.address),
              .path = request.path,
              .tcp = transport_probe(default_port(Transport::tcp), outcomes[1]),
              .rdma = transport_probe(request.rdma_port, outcomes[0]),
              .listing = attempt_of(outcomes[2])};
  if (found.listing.worked()) {
    found.exports = decode<std::vector<nfs::ListedExport>>(outcomes[2].result);
  }
  if (!found.rdma.versions.empty()) {
    probe_further(request, found);
  }
  return found;
}

}  // namespace nfsordma::survey
