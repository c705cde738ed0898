#include "doctor/rule.h"

// What slows a mount that works.
namespace nfsordma::doctor {
namespace {

using config::MountRequest;
using mount::NfsMount;

// An idle connection closes after five minutes, and each later use counts as a connect. NFSv4 never idles.
constexpr Duration idle_timeout = 5min;
constexpr std::uint64_t unremarkable_connects = 10;  // Each restart of the server adds one.

void check_sizes(const Case& about, Findings& out) {
  for (const NfsMount& mount : about.mounts()) {
    const MountRequest* request = about.request_for(mount);
    for (const char* name : {"rsize", "wsize"}) {
      const auto wanted = request == nullptr ? std::nullopt : parse_size(request->options.value(name).value_or(""));
      const auto got = parse_number(mount.options.value(name).value_or(""));
      // The client itself rounds a size down to a power of two, and allows at most 1 MiB. Only a larger cut is the
      // server's.
      if (wanted && got && *got * 2 <= std::min(*wanted, 1_MiB)) {
        out.warn("{} has {}={}, though {} was asked for.", mount.path(), name, *got, *wanted)
            .seen(request->line)
            .advise(
                "The server sets the limit. On Linux, `nfsordma setup server --max-block-size 1m --restart` raises "
                "it.");
        break;
      }
    }
  }
}

void check_reconnects(const Case& about, Findings& out) {
  for (const NfsMount& mount : about.mounts()) {
    const auto idle_closes = static_cast<std::uint64_t>(mount.version() == "3" ? mount.counters.age / idle_timeout : 0);
    for (const counters::ConnectionCounters& connection : mount.counters.connections) {
      if (connection.connects > unremarkable_connects + idle_closes || connection.bad_messages > 0) {
        out.warn(
               "{} has connected to its server {} times, and received {}. On a hard mount, applications see each "
               "reconnect as a stall, not an error.",
               mount.path(), connection.connects, count_of(connection.bad_messages, "bad message"))
            .seen(stats_of(mount),
                  fmt::format("connect count {} in {}", connection.connects, format_duration(mount.counters.age)))
            .advise("If the count still rises, look for a fault in the fabric.")
            .run({"nfsordma", "doctor", mount.source()});
        break;
      }
    }
  }
}

// A restart of the server sends again only the calls that were in flight. An idle close sends none.
void check_resent_calls(const Case& about, Findings& out) {
  constexpr std::uint64_t unremarkable = 500;
  constexpr std::uint64_t calls_for_each = 1000;
  for (const NfsMount& mount : about.mounts()) {
    std::vector<Evidence> worst;
    for (const auto& [name, counts] : mount.counters.operations) {
      if (counts.sends > counts.calls + std::max(unremarkable, counts.calls / calls_for_each)) {
        worst.push_back({stats_of(mount), fmt::format("{}: {} calls took {} sends", name, counts.calls, counts.sends)});
      }
    }
    if (const counters::OperationCounters all = mount.counters.all_operations(); !worst.empty()) {
      out.warn("{} has sent {} again. A call is sent again when its connection breaks, or its answer does not come.",
               mount.path(), count_of(all.sends - std::min(all.sends, all.calls), "call"))
          .advise("If the count still rises, read the server's log, and look for a fault in the fabric.")
          .run({"nfsordma", "doctor", mount.source()})
          .evidence = worst;
    }
  }
}

struct ReadAheadWish {
  std::uint64_t kibibytes = 0;
  host::Line line;
  std::string advice;
};

// nfsrahead takes the key that is the mount's type, or else `default`.
std::optional<ReadAheadWish> read_ahead_asked(const Case& about, const NfsMount& mount) {
  const std::string other_type = mount.type == "nfs" ? "nfs4" : "nfs";
  for (const std::string& key : {mount.type, std::string("default"), other_type}) {
    const auto setting = about.host.conf.or_empty().find("nfsrahead", key);
    if (!setting || !parse_number(setting->value)) {
      continue;
    }
    std::string advice = "nfsrahead sets it when a mount is made, so mount again.";
    if (key == other_type) {
      advice = fmt::format("The key {} is only for mounts of that type. Add {}={} under [nfsrahead].", key, mount.type,
                           setting->value);
    } else if (about.host.knows_programs && !about.host.has_nfsrahead) {
      advice = "Nothing reads that setting, because nfsrahead is not installed. It comes with nfs-utils 2.6.2.";
    }
    return ReadAheadWish{*parse_number(setting->value), setting->line, advice};
  }
  // ATTR{read_ahead_kb}="15380"
  const auto may_be_for_nfs = [](const host::Line& line) {
    return mentions(line.text, {"ATTR{read_ahead_kb}"}) &&
           (!mentions(line.text, {"KERNEL=="}) || mentions(line.text, {"KERNEL==\"0:"}));
  };
  if (const host::Line* rule = first_of(about.host.boot_commands, may_be_for_nfs)) {
    const auto parts = split(std::string_view(rule->text).substr(rule->text.rfind("ATTR{read_ahead_kb}")), '"');
    if (parts.size() > 1 && parse_number(parts[1])) {
      return ReadAheadWish{
          *parse_number(parts[1]), *rule,
          "A rule acts when a mount is made. Check that it matches, and that no later rule overrides it."};
    }
  }
  return std::nullopt;
}

void check_read_ahead(const Case& about, Findings& out) {
  for (const NfsMount& mount : about.mounts()) {
    const auto got = parse_number(mount.read_ahead.text);
    if (const auto wish = got ? read_ahead_asked(about, mount) : std::nullopt; wish && *got < wish->kibibytes / 2) {
      out.warn(
             "{} has a read-ahead of {}, though {} asks for {}. That slows a program that reads a file from start to "
             "end.",
             mount.path(), format_bytes(*got * 1_KiB), wish->line.where(), format_bytes(wish->kibibytes * 1_KiB))
          .seen(mount.read_ahead)
          .seen(wish->line)
          .advise("{} This sets it for the present mount:", wish->advice)
          .run(fmt::format("echo {} > {}", wish->kibibytes, mount.read_ahead.file));
    }
  }
}

}  // namespace

std::vector<Rule> traffic_rules() {
  using enum Rule::For;
  return {{"mount.size", "rsize and wsize", client, check_sizes},
          {"mount.read-ahead", "the read-ahead", client, check_read_ahead},
          {"mount.reconnects", "for reconnects", client, check_reconnects},
          {"mount.resent", "for calls that were sent again", client, check_resent_calls}};
}

}  // namespace nfsordma::doctor
