#include "host/boot.h"

#include <fmt/format.h>

#include "base/fact.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/system.h"

namespace nfsordma::host {
namespace {

bool makes_soft_device(std::string_view command) {
  return mentions(command, {"type rxe", "type siw", "rxe_cfg", "setup rxe", "setup siw"});
}

bool is_boot_command(std::string_view command) {
  std::string bare(command);
  std::erase_if(bare, [](char letter) { return letter == ' ' || letter == '"' || letter == '\''; });
  const bool adds_listener =
      mentions(bare, {">/proc/fs/nfsd/portlist"}) || (mentions(command, {"tee "}) && mentions(command, {"portlist"}));
  return adds_listener || makes_soft_device(command) ||
         mentions(command, {"nfsdctl", "--rdma", "$RPCNFSDARGS", "ATTR{read_ahead_kb}"});
}

// A heading shows that the order was read at all. is_truenas needs the condition in the same recording.
bool is_about_order(std::string_view line) {
  return is_one_of(trim(split_once(line, '=').first),
                   {"[Unit]", "[Service]", "Before", "After", "ConditionDirectoryNotEmpty"});
}

// The admin's own script that a unit starts, if its name suggests RDMA. Others can be large, or on a dead mount.
std::string script_started_by(std::string_view line) {
  for (const std::string_view word : words(line.starts_with("ExecStart=") ? split_once(line, '=').second : "")) {
    if ((word.starts_with("/usr/local/") || word.starts_with("/etc/")) &&
        mentions(word, {"rxe", "siw", "roce", "rdma"}) && !word.ends_with("/nfsordma") && !word.ends_with("/rdma")) {
      return std::string(word);
    }
  }
  return "";
}

// The other commands on a line may hold secrets.
std::string keep_boot_lines(std::string_view script) {
  return edit_lines(script, [](std::string_view line) {
    if (is_about_order(line)) {
      return std::string(trim(line));
    }
    const std::string commands =
        replace_all(replace_all(trim(line).starts_with(';') ? "" : before_comment(line), "|", ";"), "&", ";");
    std::vector<std::string> matching;
    for (const std::string_view command : split(commands, ';')) {
      if (is_boot_command(command)) {
        matching.emplace_back(trim(command));
      } else if (mentions(command, {"mount -a"})) {
        matching.emplace_back("mount -a");
      }
    }
    const std::string script = script_started_by(line);
    return matching.empty() && !script.empty() ? "ExecStart=" + script : join(matching, "; ");
  });
}

}  // namespace

std::string template_of(const std::string& unit) {
  return mentions(unit, {"@"}) ? std::string(split_once(unit, '@').first) + "@.service" : unit;
}

std::vector<Line> read_boot_commands(const Tree& tree) {
  std::vector<std::string> files{"/etc/rc.local", "/etc/rc.d/rc.local", "/etc/crontab", "/etc/network/interfaces",
                                 "/usr/lib/systemd/system/nfs-server.service"};
  const auto enabled = Fact<std::vector<std::string>>::from([&] { return read_enabled_units(tree); });
  for (const std::string& unit : enabled.or_empty()) {
    if (unit.ends_with(".service")) {
      add_once(files, fmt::format("{}/{}", unit_directory, template_of(unit)));
    }
  }
  for (const char* directory :
       {"/etc/systemd/system/nfs-server.service.d", "/etc/systemd/system/nfs-kernel-server.service.d",
        "/etc/udev/rules.d", "/etc/cron.d", "/etc/network/interfaces.d", "/etc/network/if-up.d",
        "/etc/NetworkManager/dispatcher.d", "/etc/networkd-dispatcher/routable.d"}) {
    for (const std::string& name : tree.names_in(directory)) {
      files.push_back(fmt::format("{}/{}", directory, name));
    }
  }
  std::vector<Line> commands;
  for (std::size_t next = 0; next < files.size(); ++next) {
    const std::string file = files[next];
    std::vector<Line> lines = lines_of(file, tree.peek(file, keep_boot_lines).value_or(""));
    const std::size_t file_count = files.size();
    for (const Line& line : lines) {
      if (const std::string script = script_started_by(line.text); !script.empty()) {
        add_once(files, script);
      }
    }
    std::erase_if(lines, [](const Line& line) { return !is_boot_command(line.text) && line.text != "mount -a"; });
    if (any_of(lines, [](const Line& line) { return is_boot_command(line.text); })) {
      append(commands, lines);
    } else if (files.size() == file_count) {
      tree.forget(file);
    }
  }
  return commands;
}

const Line* find_device_maker(const std::vector<Line>& commands, const std::string& netdev) {
  return first_of(commands, [&](const Line& line) {
    const std::string bare = replace_all(replace_all(replace_all(line.text, "\"", " "), "'", " "), ";", " ");
    // A hook may have the interface in a variable. A udev rule names it all the same.
    const bool may_be_any = mentions(line.text, {"$", "%", "rxe_cfg"}) && !mentions(line.text, {"KERNEL==", "NAME=="});
    return makes_soft_device(line.text) && (contains(words(bare), netdev) || may_be_any);
  });
}

std::optional<UnitOrder> read_unit_order(const Tree& tree, const std::string& unit) {
  const std::string path = fmt::format("{}/{}", unit_directory, unit);
  std::string text = tree.peek(path, keep_boot_lines).value_or("");
  for (const std::string& name : tree.names_in(path + ".d")) {
    text += name.ends_with(".conf") ? tree.peek(fmt::format("{}.d/{}", path, name), keep_boot_lines).value_or("") : "";
  }
  UnitOrder order;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto [key, units] = split_once(line, '='); is_one_of(trim(key), {"Before", "After"})) {
      append(trim(key) == "Before" ? order.before : order.after,
             transformed(words(units), [](auto each) { return std::string(each); }));
    }
  }
  return any_of(split(text, '\n'), is_about_order) ? std::optional(order) : std::nullopt;
}

}  // namespace nfsordma::host
