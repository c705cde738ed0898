#include "host/firewall.h"

#include <fmt/format.h>

#include "base/address.h"
#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

constexpr unsigned deepest_jump = 16;  // The kernel's limit.
constexpr unsigned most_steps = 1'000'000;

// Nothing where it depends on what we do not know of the packet, or on an expression that is not understood here.
using Maybe = std::optional<bool>;

Maybe either(Maybe left, Maybe right) {
  if (left == true || right == true) {
    return true;
  }
  return left && right ? Maybe(false) : std::nullopt;
}

const Json& member(const Json& object, const char* key) {
  static const Json none;
  return object.is_object() && object.contains(key) ? object[key] : none;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::string family_of(const Packet& packet) {
  return mentions(packet.source + packet.destination, {":"}) ? "ip6" : "ip";
}

// Follows every way that a packet might take through one table.
class Walk {
 public:
  Walk(const Json& ruleset, const Json& base_chain, const Packet& packet)
      : ruleset_(ruleset), base_(base_chain), packet_(packet) {
    const std::string name = text_of(member(base_, "name"));
    if (may_pass_through(name, 0)) {
      end_with(member(base_, "policy") == "drop", "the policy of chain " + name);
    }
  }

  Verdict verdict() const {
    Verdict verdict{Verdict::Kind::accepted, text_of(member(base_, "family")), text_of(member(base_, "table")),
                    text_of(member(base_, "name")), culprit_};
    if (!culprit_.empty()) {
      verdict.kind = may_accept_ ? Verdict::Kind::depends : Verdict::Kind::dropped;
    }
    return verdict;
  }

 private:
  enum class Next { rule, caller, nowhere };

  bool is_ours(const Json& object, const char* key, const std::string& name) const {
    return member(object, key) == name && member(object, "table") == member(base_, "table") &&
           member(object, "family") == member(base_, "family");
  }

  void end_with(bool drop, const std::string& where) {
    if (drop) {
      culprit_ = where;
    } else {
      may_accept_ = true;
    }
  }

  // Whether the packet may come back to the caller.
  bool may_pass_through(const std::string& chain, unsigned depth) {
    bool may_return = false;
    for (const Json& item : ruleset_) {
      if (depth > deepest_jump || ++steps_ > most_steps) {
        throw cannot_test("the firewall's rules are too many to follow");
      }
      if (const Json& rule = member(item, "rule"); is_ours(rule, "chain", chain)) {
        const std::string where =
            fmt::format("the rule with handle {} in chain {}", text_of(member(rule, "handle")), chain);
        if (!may_pass_rule(member(rule, "expr"), where, depth, may_return)) {
          return may_return;
        }
      }
    }
    return true;
  }

  bool may_pass_rule(const Json& statements, const std::string& where, unsigned depth, bool& may_return) {
    bool may_miss = false;
    for (const Json& statement : statements) {
      Json verdict = statement;
      Maybe holds = true;
      if (statement.contains("match")) {
        holds = matches(statement["match"]);
      } else if (statement.contains("vmap")) {
        holds = look_up(statement["vmap"], verdict);
      } else if (statement.contains("limit") || member(member(statement, "xt"), "type") == "match" ||
                 (statement.contains("xt") && statement["xt"].is_null())) {
        holds = std::nullopt;
      }
      if (holds == false) {
        return true;
      }
      may_miss = may_miss || !holds;
      if (const Next next = obey(verdict, where, depth); next != Next::rule) {
        may_return = may_return || next == Next::caller;
        return may_miss;
      }
    }
    return true;
  }

  Next obey(const Json& statement, const std::string& where, unsigned depth) {
    const bool drops = statement.contains("drop") || statement.contains("reject") ||
                       member(member(statement, "xt"), "name") == "REJECT";
    if (drops || statement.contains("accept")) {
      end_with(drops, where);
      return Next::nowhere;
    }
    for (const auto& [key, afterwards] : {std::pair{"jump", Next::rule}, {"goto", Next::caller}}) {
      if (statement.contains(key)) {
        const bool may_return = may_pass_through(text_of(member(statement[key], "target")), depth + 1);
        return may_return ? afterwards : Next::nowhere;
      }
    }
    return statement.contains("return") ? Next::caller : Next::rule;
  }

  Maybe look_up(const Json& map, Json& verdict) {
    const Maybe applies = has_header(member(map, "key"));
    for (const Json& pair : elements_of(member(map, "data"))) {
      const Maybe holds = applies == false || pair.size() != 2 ? false : equals(value_of(member(map, "key")), pair[0]);
      if (holds == true) {
        verdict = pair[1];
        return true;
      }
      if (!holds) {
        end_with(false, "");  // Any of its verdicts may apply, so a drop is no longer certain.
      }
    }
    return false;
  }

  Maybe matches(const Json& match) const {
    if (has_header(member(match, "left")) == false) {
      return false;
    }
    const Maybe equal = equals(value_of(member(match, "left")), member(match, "right"));
    const std::string comparison = text_of(member(match, "op"));
    return !equal || !is_one_of(comparison, {"==", "in", "!="}) ? std::nullopt : Maybe(*equal != (comparison == "!="));
  }

  Maybe has_header(const Json& expression) const {
    const Json& protocol = member(member(expression, "payload"), "protocol");
    return protocol.is_null() || is_one_of(text_of(protocol), {"th", "ether", packet_.protocol, family_of(packet_)});
  }

  static const Json& key_of(const Json& expression) {
    if (expression.contains("payload")) {
      return member(expression["payload"], "field");
    }
    return member(member(expression, expression.contains("ct") ? "ct" : "meta"), "key");
  }

  // Empty if the packet's value is not known.
  std::string value_of(const Json& expression) const {
    if (member(member(expression, "payload"), "protocol") == "ether") {
      return "";
    }
    const std::string key = text_of(key_of(expression));
    // `meta protocol` is the EtherType, unlike `ip protocol`.
    const std::string protocol = expression.contains("payload") ? packet_.protocol : "";
    const std::map<std::string, std::string> known{{"dport", std::to_string(packet_.port)},
                                                   {"saddr", packet_.source},
                                                   {"daddr", packet_.destination},
                                                   {"iif", packet_.netdev},
                                                   {"iifname", packet_.netdev},
                                                   {"l4proto", packet_.protocol},
                                                   {"nexthdr", packet_.protocol},
                                                   {"protocol", protocol},
                                                   {"nfproto", family_of(packet_) == "ip" ? "ipv4" : "ipv6"},
                                                   {"state", "new"},
                                                   {"status", "none"}};
    return known.contains(key) ? known.at(key) : "";
  }

  Json elements_of(const Json& set) const {
    for (const Json& item : ruleset_) {
      for (const char* kind : {"set", "map"}) {
        if (set.is_string() && is_ours(member(item, kind), "name", text_of(set).substr(1))) {
          return member(item[kind], "elem");
        }
      }
    }
    return set.is_array() ? set : member(set, "set");
  }

  Maybe equals(const std::string& value, const Json& pattern) const {
    if (value.empty()) {
      return std::nullopt;
    }
    const std::string text = text_of(pattern);
    if (pattern.is_array() || pattern.contains("set") || text.starts_with('@')) {
      Maybe found = false;
      for (const Json& element : elements_of(pattern)) {
        found = either(found, text_of(element).starts_with('@') ? std::nullopt : equals(value, element));
      }
      return found;
    }
    if (const Json& range = member(pattern, "range");
        range.size() == 2 && range[0].is_number() && parse_number(value)) {
      return range[0] <= *parse_number(value) && *parse_number(value) <= range[1];
    }
    if (const Json& prefix = member(pattern, "prefix"); prefix.is_object()) {
      const auto outer = Subnet::parse(text_of(member(prefix, "addr")) + "/" + text_of(member(prefix, "len")));
      const auto inner = Subnet::parse(value);
      return outer && inner && outer->contains(*inner);
    }
    if (pattern.is_object()) {
      return std::nullopt;
    }
    return text.ends_with('*') ? value.starts_with(text.substr(0, text.size() - 1)) : value == text;
  }

  const Json& ruleset_;
  const Json& base_;
  const Packet& packet_;
  bool may_accept_ = false;
  std::string culprit_;
  unsigned steps_ = 0;
};

// `nft` would load the module, and a look must change nothing.
bool may_have_rules() {
  if (path_exists("/sys/module/nf_tables")) {
    return true;
  }
  const std::string release = read_attribute("/proc/sys/kernel/osrelease").value_or("");
  const auto built_in = read_attribute(fmt::format("/lib/modules/{}/modules.builtin", release));
  return find_program("nft") && (!built_in || mentions(*built_in, {"/nf_tables.ko"}));
}

// Without its comments, which are the admin's own notes.
std::string list_ruleset() {
  if (!read_attribute("/proc/net/ip_tables_names").value_or("").empty()) {
    throw cannot_test("this host has rules of iptables-legacy, which `iptables-legacy -S` lists");
  }
  if (!may_have_rules()) {
    return R"({"nftables":[]})";
  }
  if (::geteuid() != 0) {
    throw cannot_test("only root may read the firewall's rules");
  }
  Json ruleset = parse_json(output_of({"nft", "-j", "list", "ruleset"}, 3s));
  for (Json& item : ruleset["nftables"]) {
    for (Json& object : item) {
      object.erase("comment");
    }
  }
  return compact_json(ruleset);
}

}  // namespace

Verdict Firewall::judge(const Packet& packet) const {
  const Json whole = parse_json(ruleset_);
  const Json& ruleset = member(whole, "nftables");
  Verdict worst;
  for (const Json& item : ruleset) {
    const Json& chain = member(item, "chain");
    if (is_one_of(text_of(member(chain, "hook")), {"prerouting", "input"}) && member(chain, "type") == "filter" &&
        is_one_of(text_of(member(chain, "family")), {"inet", family_of(packet)})) {
      const Verdict verdict = Walk(ruleset, chain, packet).verdict();
      // Before routing, a rule that may drop is nearly always a check for spoofed sources.
      if (verdict.kind == Verdict::Kind::dropped ||
          (worst.kind == Verdict::Kind::accepted && member(chain, "hook") == "input")) {
        worst = verdict;
      }
    }
  }
  if (worst.kind != Verdict::Kind::accepted && worst.chain == "INPUT" && mentions(ruleset_, {"\"ufw-"})) {
    worst.table = "ufw";
  }
  return worst;
}

std::string Verdict::command_to_allow(const Packet& packet) const {
  const std::string port = std::to_string(packet.port);
  if (table == "firewalld") {
    const std::string zone =
        fmt::format("--zone=\"$(firewall-cmd --get-zone-of-interface={} || firewall-cmd --get-default-zone)\"",
                    shell_word(packet.netdev));
    return fmt::format("firewall-cmd {0} --add-port={1}/{2} && firewall-cmd --permanent {0} --add-port={1}/{2}", zone,
                       port, packet.protocol);
  }
  if (table == "ufw") {
    return shell_command(
        {"ufw", "allow", "in", "on", packet.netdev, "to", "any", "port", port, "proto", packet.protocol});
  }
  if (chain == "INPUT") {  // iptables cannot list a table that nft has added to.
    return shell_command({family == "ip6" ? "ip6tables" : "iptables", "-t", table, "-I", chain, "-i", packet.netdev,
                          "-p", packet.protocol, "--dport", port, "-j", "ACCEPT"});
  }
  return shell_command({"nft", "insert", "rule", family, table, chain, "iifname", packet.netdev, packet.protocol,
                        "dport", port, "accept"});
}

Firewall read_firewall(const Tree& tree) { return Firewall(tree.ask("nft-ruleset.json", list_ruleset)); }

}  // namespace nfsordma::host
