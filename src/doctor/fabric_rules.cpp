#include "base/files.h"
#include "doctor/rule.h"

// Whether the fabric loses packets, and whether it is set up not to.
namespace nfsordma::doctor {
namespace {

using counters::Sign;
using survey::SurveyedPort;

Evidence evidence_of(const std::string& place, std::uint64_t count) {
  return {fmt::format("{}/{}", host::rdma_class, place),
          fmt::format("{}{}", count, counters::is_stuck(place, count) ? ", its maximum" : "")};
}

// Every reboot of a switch takes a link down, and a plug that is moved makes errors for a moment.
void check_cable(const Case& about, Findings& out) {
  const std::map<std::string, std::uint64_t> remarkable{
      {"link_downed", 20},       {"link_error_recovery", 20},         {"symbol_error", 1000},
      {"port_rcv_errors", 1000}, {"local_link_integrity_errors", 10}, {"excessive_buffer_overrun_errors", 10}};
  for (const SurveyedPort& port : about.cards_in_use()) {
    std::vector<Evidence> high;
    bool is_known = false;
    for (const auto& [place, count] : port.counts) {
      const auto limit = remarkable.find(name_of_file(place));
      is_known = is_known || limit != remarkable.end();
      if (limit != remarkable.end() && count >= limit->second) {
        high.push_back(evidence_of(place, count));
      }
    }
    if (!high.empty()) {
      out.warn("The link of {} has had many errors, or has gone down often. That points to its cable or transceiver.",
               port.name())
          .advise("If these counters still rise, replace the cable. On InfiniBand, `perfquery -R` resets them.")
          .evidence = high;
    } else if (is_known) {
      out.pass("The link of {} has had few errors.", port.name()).seen(port.path() + "/counters", "low");
    }
  }
}

void check_fabric_errors(const Case& about, Findings& out) {
  // Every reboot of a peer leaves some, and a card moves millions of packets a second.
  constexpr std::uint64_t unremarkable = 1000;
  constexpr std::uint64_t packets_for_each = 1'000'000;
  for (const SurveyedPort& port : about.ports_in_use()) {
    std::vector<Evidence> counts;
    std::uint64_t most = 0;
    for (const auto& [place, count] : port.counts) {
      if (count > 0 && counters::shows(place, Sign::loss)) {
        counts.push_back(evidence_of(place, count));
        most = std::max(most, count);
      }
    }
    if (most > std::max(unremarkable, port.packets / packets_for_each)) {
      out.warn("{} has lost or repeated many packets since it came up.", port.name())
          .advise("If these counters rise under load, check the MTU{}.",
                  port.is_infiniband()
                      ? " and the cables"
                      : ". Also check that PFC and ECN are in effect for RDMA's priority on hosts and switches")
          .evidence = counts;
    } else if (!counts.empty()) {
      out.pass("{} has lost or repeated few packets since it came up.", port.name()).evidence = counts;
    } else if (port.is_active() && !port.is_software() && counters::total_of(port.counts, Sign::loss)) {
      out.pass("{} has counted no lost packet.", port.name()).seen(port.path(), "every counter of loss is 0");
    } else if (port.is_active() && !port.is_software()) {
      out.unknown("No counter of lost packets was found for {}.", port.name());
    }
  }
}

void check_congestion(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    std::vector<Evidence> counts;
    for (const auto& [sign, title] : {std::pair{Sign::pause_received, "pause frames received"},
                                      {Sign::pause_sent, "pause frames sent"},
                                      {Sign::congestion, "ECN marks and CNPs"}}) {
      if (const auto total = counters::total_of(port.counts, sign)) {
        counts.push_back({title, std::to_string(*total)});
      }
    }
    if (!counts.empty()) {
      out.pass("{} counts pause frames or congestion. `link` and `compare` show how many come under load.", port.name())
          .evidence = counts;
    }
  }
}

// A client's ToS serves both directions, unless the server's driver forces its own.
Fact<survey::Tos> tos_on(const Case& about, const SurveyedPort& port) {
  if (about.is_client || port.tos.or_empty().is_forced) {
    return port.tos;
  }
  const SurveyedPort* clients =
      about.other == nullptr || about.probe == nullptr ? nullptr : about.other->port_of(about.probe->route.netdev);
  return clients == nullptr ? Fact<survey::Tos>::missing("each client chooses the ToS") : clients->tos;
}

void check_tos(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.ports_in_use()) {
    if (port.is_roce() && port.is_active() && about.has_address(port) && (about.is_client || tos_on(about, port))) {
      const survey::Tos tos = *tos_on(about, port);
      out.pass("New NFS connections get {} on {}.", host::tos_text(tos.value), port.name())
          .seen(tos.source, std::to_string(tos.value));
    }
  }
}

std::string list_of(const std::vector<unsigned>& priorities) {
  return join(transformed(priorities, [](unsigned each) { return std::to_string(each); }), ", ");
}

// The way of NFS's packets out of one physical interface.
struct Egress {
  std::string netdev;
  host::Qos qos;
  std::optional<std::string> vlan;  // Its status, if they are tagged.

  std::optional<unsigned> priority_of(unsigned tos) const {
    return qos.priority_of(tos, vlan ? host::tag_priority(*vlan, tos) : 0U);
  }
  bool has_pfc() const { return qos.pfc && !qos.pfc->empty(); }
  // A card ignores global pause while it has PFC.
  bool has_global_pause() const { return !has_pfc() && qos.pause == host::GlobalPause{true, true}; }
  bool is_lossless(unsigned tos) const { return has_pfc() && contains(*qos.pfc, priority_of(tos)); }

  // One that is ECN-capable and has PFC. The guides' 106 comes first.
  std::optional<unsigned> lossless_tos() const {
    for (unsigned step = 0; step < 64; ++step) {
      if (const unsigned tos = (26 + step) % 64 * 4 + 2; is_lossless(tos)) {
        return tos;
      }
    }
    return std::nullopt;
  }

  std::vector<Evidence> settings() const {
    std::vector<Evidence> all{{"dcb app show dev " + netdev,
                               qos.trusts_dscp() ? "the priority follows DSCP" : "the priority follows the VLAN tag"}};
    if (qos.pfc) {
      all.push_back({"dcb pfc show dev " + netdev, has_pfc() ? "on for priority " + list_of(*qos.pfc) : "off"});
    }
    if (qos.pause) {
      all.push_back({"ethtool -a " + netdev,
                     fmt::format("RX {}, TX {}", qos.pause->receives ? "on" : "off", qos.pause->sends ? "on" : "off")});
    }
    if (qos.ecn) {
      all.push_back(
          {"/sys/class/net/" + netdev + "/ecn", qos.ecn->empty() ? "off" : "on for priority " + list_of(*qos.ecn)});
    }
    return all;
  }
};

// A port can serve several VLANs. Only those that have an address, or that NFS is known to take, count.
std::vector<Egress> egresses_of(const Case& about, const SurveyedPort& port) {
  const survey::Survey& host = about.host;
  const std::vector<std::string>& path = about.nfs_path();
  const bool is_path_known = any_of(port.netdevs, [&](const std::string& each) { return contains(path, each); });
  std::vector<std::string> tops;
  for (const host::Gid& gid : port.gids) {
    if (!gid.is_link_local() && (!is_path_known || contains(path, gid.netdev))) {
      add_once(tops, gid.netdev);
    }
  }
  std::vector<Egress> egresses;
  for (const std::string& top : contains(tops, about.netdev()) ? std::vector{about.netdev()} : tops) {
    for (const host::Interface& each : host.stack_of(top)) {
      if (host.qos.contains(each.name)) {
        egresses.push_back({each.name, host.qos.at(each.name),
                            host.vlans.contains(top) ? std::optional(host.vlans.at(top)) : std::nullopt});
      }
    }
  }
  return egresses;
}

Finding& report_lossy_class(const Egress& way, const survey::Tos& tos, unsigned priority, Findings& out) {
  Finding& finding = out.warn(
      "NFS has {}, which is priority {} on {}. PFC is on only for priority {}, so NFS loses packets under load.",
      host::tos_text(tos.value), priority, way.netdev, list_of(way.qos.pfc.value()));
  const auto better = way.lossless_tos();
  if (!better) {
    return finding
        .advise(
            "No ToS leads to that priority on this host. Map a DSCP to it, as the switches do, and then set that "
            "ToS with `nfsordma setup client --tos`. For DSCP 26:")
        .run({"dcb", "app", "add", "dev", way.netdev, "dscp-prio", fmt::format("26:{}", way.qos.pfc->front())});
  }
  if (tos.is_forced) {
    return finding.advise("Write {} to {}, and to whatever sets that at boot.", *better, tos.source);
  }
  return finding.advise(
      "If the switches keep DSCP {} lossless, run this on each client host and mount again: "
      "nfsordma setup client --tos {}",
      host::dscp_of(*better), *better);
}

Finding& judge_class(const Egress& way, const Fact<survey::Tos>& tos, Findings& out) {
  if (way.has_global_pause()) {
    return out.pass("{} has global pause, which keeps every priority lossless if the switches have it too.",
                    way.netdev);
  }
  const auto priority = tos ? way.priority_of(tos->value) : std::nullopt;
  if (way.has_pfc() && !priority) {
    return out.unknown("{} has PFC for priority {}, but the priority of NFS is not known: {}.", way.netdev,
                       list_of(*way.qos.pfc), tos ? "the port's rules do not tell it" : tos.why());
  }
  if (way.has_pfc()) {
    return way.is_lossless(tos->value) ? out.pass("NFS has {}, which is priority {} on {}, and has PFC.",
                                                  host::tos_text(tos->value), *priority, way.netdev)
                                       : report_lossy_class(way, *tos, *priority, out);
  }
  if (!way.qos.pfc || !way.qos.pause) {
    return out.unknown("The driver of {} does not tell whether it has PFC or pause, as with a virtual function.",
                       way.netdev);
  }
  if (way.qos.ecn && contains(*way.qos.ecn, priority)) {
    return out.pass("{} has no PFC and no pause. NFS relies on ECN, which the switches must mark.", way.netdev);
  }
  return out.warn("{} has no PFC and no pause, so NFS loses packets whenever a switch's queue fills.", way.netdev)
      .advise(
          "The network's owner must choose: PFC for one priority on hosts and switches, or global pause. A fabric that "
          "is meant to be lossy needs ECN, and then `--ignore fabric.pfc` accepts this.");
}

void check_pfc(const Case& about, Findings& out) {
  for (const SurveyedPort& port : about.cards_in_use()) {
    for (const Egress& way : port.is_roce() ? egresses_of(about, port) : std::vector<Egress>()) {
      const Fact<survey::Tos> tos = tos_on(about, port);
      Finding& finding = judge_class(way, tos, out);
      if (finding.status != Status::unknown) {
        finding.evidence = way.settings();
      }
      if (tos) {
        finding.seen(tos->source, std::to_string(tos->value));
      }
    }
  }
}

// "PFC on priority 3". Empty if that is not known.
std::string protection_at(const Case& about, const SurveyedPort& port) {
  const auto ways = egresses_of(about, port);
  const Fact<survey::Tos> tos = tos_on(about, port);
  if (ways.empty() || (!ways.front().qos.pfc && !ways.front().has_global_pause())) {
    return "";
  }
  const Egress& way = ways.front();
  if (!way.has_pfc()) {
    return way.has_global_pause() ? "global pause" : "no PFC";
  }
  const auto priority = tos ? way.priority_of(tos->value) : std::nullopt;
  return or_blank(priority, [&](unsigned each) {
    return way.is_lossless(tos->value) ? fmt::format("PFC on priority {}", each) : "no PFC";
  });
}

void check_classes_agree(const Case& about, Findings& out) {
  const SurveyedPort* ours = about.host.port_of(about.netdev());
  const SurveyedPort* theirs = about.other == nullptr ? nullptr : about.other->port_of(about.server_netdev());
  if (ours == nullptr || theirs == nullptr || !ours->is_roce() || !theirs->is_roce()) {
    return;
  }
  const std::string here = protection_at(about, *ours);
  const std::string there = protection_at({*about.other, End::server, true, false, about.probe, &about.host}, *theirs);
  if (here != there && !here.empty() && !there.empty()) {
    out.warn("NFS has {} on this host, and {} on the server.", here, there)
        .seen(about.netdev(), here)
        .seen("server:" + about.server_netdev(), there)
        .advise("Give both ports the same PFC, trust and DSCP map as the switches between them.");
    return;
  }
  const unsigned client_tos = ours->tos->value;
  const unsigned server_tos = theirs->tos->value;
  const std::vector<Evidence> both{{ours->tos->source, std::to_string(client_tos)},
                                   {"server:" + theirs->tos->source, std::to_string(server_tos)}};
  if (server_tos != 0 && host::dscp_of(client_tos) != host::dscp_of(server_tos)) {
    out.warn("The server has {}, but this host has {}. {}", host::tos_text(server_tos), host::tos_text(client_tos),
             theirs->tos->is_forced ? "So the two directions travel in different classes."
                                    : "NFS takes the client's, in both directions.")
        .advise("If the server's is the one that the fabric expects, set it here and mount again.")
        .run({"nfsordma", "setup", "client", "--tos", std::to_string(server_tos)})
        .evidence = both;
  } else {
    out.pass("NFS has this host's {} in both directions.", host::tos_text(client_tos)).evidence = both;
  }
}

}  // namespace

std::vector<Rule> fabric_rules() {
  using enum Rule::For;
  return {{"fabric.cable", "the links' error counters", any, check_cable},
          {"fabric.errors", "the ports' error counters", any, check_fabric_errors},
          {"fabric.congested", "the ports' pause frames", any, check_congestion},
          {"fabric.tos", "the ToS of NFS", any, check_tos},
          {"fabric.pfc", "PFC and pause", any, check_pfc},
          {"fabric.ends", "that both ends use one class", probe, check_classes_agree}};
}

}  // namespace nfsordma::doctor
