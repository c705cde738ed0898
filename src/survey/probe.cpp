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

Attempt attempt_of(const ChildResult& child) {
  return child.error ? Attempt{child.error->what(), child.error->code()} : Attempt{};
}

TransportProbe transport_probe(std::uint16_t port, const ChildResult& child) {
  return {port, attempt_of(child),
          child.error ? std::vector<std::string>() : decode<std::vector<std::string>>(child.result)};
}

// One lost call could be chance. The size is the cause only if it is lost twice, and a small call in between is not.
SizeSweep sweep_sizes(const nfs::TransportAddress& address, const std::string& version) {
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
      return encode(sweep_sizes({request.address.with_port(request.rdma_port), Transport::rdma, ping_timeout},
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
  // A lost size waits out two pings. The third timeout covers the calls that are answered.
  const auto children = run_together(opens ? 2 : 1, ask, 3 * ping_timeout + margin);
  found.sweep = children[0].error ? std::nullopt : std::optional(decode<SizeSweep>(children[0].result));
  found.opening = opens ? std::optional(attempt_of(children[1])) : std::nullopt;
}

}  // namespace

ProbeRequest probe_of(const std::string& target, std::uint16_t rdma_port) {
  // With a dead server, this, ssh's timeout and the probe's own must stay within 15 s.
  constexpr Duration name_timeout = 5s;
  if (!mentions(target, {"/"})) {
    return {target, resolve(target, name_timeout), rdma_port};
  }
  const ExportName name = ExportName::parse(target);
  return {name.host, resolve(name.host, name_timeout), rdma_port, name.path};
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
  auto children = ask(request.is_rdma_enough ? 1 : questions.size());
  // RDMA again, beside the others: a server that had only stalled would else seem to answer over TCP alone.
  if (request.is_rdma_enough && children[0].error) {
    children = ask(questions.size());
  }
  children.resize(questions.size(), {{}, cannot_test("it was not tried")});
  Probe found{.route = host::find_route(request.host, request.address),
              .path = request.path,
              .tcp = transport_probe(default_port(Transport::tcp), children[1]),
              .rdma = transport_probe(request.rdma_port, children[0]),
              .listing = attempt_of(children[2])};
  if (found.listing.worked()) {
    found.exports = decode<std::vector<nfs::ListedExport>>(children[2].result);
  }
  if (!found.rdma.versions.empty()) {
    probe_further(request, found);
  }
  return found;
}

}  // namespace nfsordma::survey
