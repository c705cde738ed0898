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
    nfs::Echo echo = nfs::ping(address, version, size);
    if (echo == nfs::Echo::lost) {
      if (nfs::ping(address, version, ping_sizes.front()) == nfs::Echo::lost) {
        throw cannot_test("the server stopped answering");
      }
      echo = nfs::ping(address, version, size);
    }
    if (echo != nfs::Echo::arrived) {
      (echo == nfs::Echo::lost ? sweep.lost : sweep.refused) = size;
      break;
    }
    sweep.answered = size;
  }
  return sweep;
}

void probe_further(const ProbeRequest& request, Probe& found) {
  const bool opens = request.path && nfs::may_offer(found.rdma.versions, "4.1");
  const auto ask = [&](std::size_t question) {
    if (question == 0) {
      return encode(sweep_sizes({request.address.with_port(request.rdma_port), Transport::rdma, request.ping_timeout},
                                found.rdma.versions.front()));
    }
    nfs::connect({.name = {request.host, *request.path},
                  .address = request.address,
                  .transport = Transport::rdma,
                  .version = nfs::Version::v4_1,
                  .port = request.rdma_port,
                  .timeout = 2 * request.ping_timeout});
    return Json();
  };
  // A lost size waits out two pings. The third timeout covers the calls that are answered.
  const auto children = run_together(opens ? 2 : 1, ask, 3 * request.ping_timeout + margin);
  found.sweep = children[0].error ? std::nullopt : std::optional(decode<SizeSweep>(children[0].result));
  found.opening = opens ? std::optional(attempt_of(children[1])) : std::nullopt;
}

// RDMA is used only for a version that TCP lacks. Nothing if neither has it.
std::optional<nfs::Settings> way_to_ask(const ProbeRequest& request, const Probe& found, nfs::Version version) {
  const bool over_tcp = nfs::may_offer(found.tcp.versions, name_of(version));
  if (!over_tcp && !nfs::may_offer(found.rdma.versions, name_of(version))) {
    return std::nullopt;
  }
  return nfs::Settings{.name = {request.host, request.path.value_or("")},
                       .address = request.address,
                       .transport = over_tcp ? Transport::tcp : Transport::rdma,
                       .version = version,
                       .port = over_tcp ? found.tcp.port : found.rdma.port,
                       .identity = request.identity,
                       .timeout = request.ping_timeout};
}

// NFS 4.1 tells most, but an export may be open only to NFSv3.
nfs::ExportFacts describe_export(const std::optional<nfs::Settings>& v4_1, const std::optional<nfs::Settings>& v3) {
  try {
    if (v4_1) {
      return nfs::read_export_facts(*v4_1);
    }
  } catch (const Error&) {
    if (!v3) {
      throw;
    }
  }
  if (!v3) {
    throw cannot_test("the export can be asked about only with NFS 3 or 4.1");
  }
  return nfs::read_export_facts(*v3);
}

nfs::ServerFacts describe_server(const ProbeRequest& request, const Probe& found) {
  const auto v4_1 = way_to_ask(request, found, nfs::Version::v4_1);
  const nfs::TransportAddress rdma{request.address.with_port(request.rdma_port), Transport::rdma, request.ping_timeout};
  const std::vector<std::function<Json()>> questions{
      [&] {
        return found.rdma.versions.empty() ? Json() : encode(nfs::ask_for_credits(rdma, found.rdma.versions.front()));
      },
      [&] { return v4_1 ? encode(nfs::identify_server({v4_1->endpoint(), v4_1->transport, v4_1->timeout})) : Json(); },
      [&] {
        return request.path ? encode(describe_export(v4_1, way_to_ask(request, found, nfs::Version::v3))) : Json();
      }};
  const auto children = run_together(
      questions.size(), [&](std::size_t index) { return questions.at(index)(); }, 2 * request.ping_timeout + margin);
  nfs::ServerFacts facts{request.address.host()};
  const auto take = [&]<class Value>(std::optional<Value>& fact, const Attempt& attempt, const Json& answer) {
    if (attempt.worked()) {
      fact = decode<std::optional<Value>>(answer);
    } else {
      add_once(facts.failures, attempt.error);
    }
  };
  take(facts.tcp_versions, found.tcp.attempt, found.tcp.versions);
  take(facts.rdma_versions, found.rdma.attempt, found.rdma.versions);
  take(facts.grant, attempt_of(children[0]), children[0].result);
  take(facts.identity, attempt_of(children[1]), children[1].result);
  take(facts.exported, attempt_of(children[2]), children[2].result);
  return facts;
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
      [&] { return versions(Transport::tcp, request.tcp_port); },
      [&] { return encode(nfs::list_exports(request.address, request.timeout)); }};
  const auto ask = [&](std::size_t count) {
    return run_together(count, [&](std::size_t index) { return questions.at(index)(); }, request.timeout + margin);
  };
  auto children = ask(request.is_rdma_enough ? 1 : questions.size());
  // RDMA again, beside the others: a server that had only stalled would else seem to answer over TCP alone.
  if (request.is_rdma_enough && children[0].error) {
    children = ask(questions.size());
  }
  children.resize(questions.size(), {{}, cannot_test("it was not tried")});
  Probe found{.route = host::find_route(request.host, request.address),
              .path = request.path,
              .tcp = transport_probe(request.tcp_port, children[1]),
              .rdma = transport_probe(request.rdma_port, children[0]),
              .listing = attempt_of(children[2])};
  if (found.listing.worked()) {
    found.exports = decode<std::vector<nfs::ListedExport>>(children[2].result);
  }
  if (request.seeks_faults && !found.rdma.versions.empty()) {
    probe_further(request, found);
  }
  if (!request.is_rdma_enough && !(found.tcp.versions.empty() && found.rdma.versions.empty())) {
    found.server = describe_server(request, found);
  }
  return found;
}

}  // namespace nfsordma::survey
