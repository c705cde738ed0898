#include "config/nfs_conf.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/fact.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "host/boot.h"
#include "host/nfs_utils.h"
#include "host/system.h"

namespace nfsordma::config {
namespace {

constexpr unsigned deepest_include = 8;
constexpr unsigned most_includes = 200;

// Spaces and tabs only: a carriage return after a key or a section's name is part of it.
std::string_view without_blanks(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

class ConfParser {
 public:
  explicit ConfParser(const host::Tree& tree) : tree_(tree) {}

  void read_with_drop_ins(const std::string& path, const std::string& content) {
    if (path == nfs_conf_path && host::nfs_utils_has(tree_, host::Feature::nfs_conf) == false) {
      note_ignored(path, "is in a file that this release of nfs-utils does not read");
    } else {
      parse(path, content, {}, 0);
    }
    for (const std::string& name : tree_.names_in(path + ".d")) {
      const std::string file = fmt::format("{}.d/{}", path, name);
      if (!name.ends_with(".conf") || name.starts_with('.')) {
        note_ignored(file, "is in a file whose name does not end in .conf");
      } else if (host::nfs_utils_has(tree_, host::Feature::drop_ins) == false) {
        note_ignored(file, "is in a directory that this release of nfs-utils does not read");
      } else {
        parse(file, tree_.read(file, host::without_comments).value_or(""), {}, 0);
      }
    }
  }

  NfsConf take() { return std::move(conf_); }

 private:
  struct Section {
    std::optional<std::string> name;
    std::string subsection;
  };

  void note_ignored(const std::string& file, const std::string& problem) {
    for (const host::Line& line :
         tree_.grep(file, [](auto text) { return lower_case(trim(text)).starts_with("rdma"); })) {
      conf_.ignored.push_back({line, problem});
    }
  }

  void parse(const std::string& file, std::string_view content, Section section, unsigned depth) {
    const std::vector<host::Line> lines = host::lines_of(file, content.substr(0, content.find('\0')));
    for (auto next = lines.begin(); next != lines.end();) {
      host::Line line = *next++;
      while (line.text.ends_with('\\') && next != lines.end()) {
        line.text.back() = ' ';
        line.text += " " + (next++)->text;
      }
      const std::string_view text = trim(line.text);
      if (text.empty() || text.starts_with('#') || text.starts_with(';')) {
        continue;
      }
      if (next == lines.end()) {
        conf_.ignored.push_back({line, "has no newline at its end"});
      } else if (text.starts_with('[')) {
        section = parse_heading(line, text.substr(1));
      } else {
        parse_assignment(line, section, depth);
      }
    }
  }

  Section parse_heading(const host::Line& line, std::string_view text) {
    if (text.find(']') == std::string_view::npos) {
      conf_.ignored.push_back({line, "has no closing bracket"});
      return {};
    }
    const auto [name, quoted] = split_once(split_once(text, ']').first, '"');
    return {lower_case(without_blanks(name)),
            quoted.find('"') == std::string_view::npos ? "" : lower_case(split_once(quoted, '"').first)};
  }

  void parse_assignment(const host::Line& line, const Section& section, unsigned depth) {
    const std::string_view text = std::string_view(line.text).substr(line.text.find_first_not_of(" \t\r\v\f"));
    const auto [left, right] = split_once(text, '=');
    const std::string key = lower_case(without_blanks(left));
    const auto value = parse_value(without_blanks(right));
    if (left.size() == text.size() || key.empty()) {
      conf_.ignored.push_back(
          {line, text.starts_with("\xef\xbb\xbf") ? "starts with a byte order mark" : "is not of the form key=value"});
    } else if (!section.name) {
      conf_.ignored.push_back({line, "is in no section"});
    } else if (!value) {
      conf_.ignored.push_back({line, "has no closing quote"});
    } else if (key == "include") {
      include(line, *value, section, depth);
    } else if (!value->empty()) {
      set({*section.name, section.subsection, key, *value, line});
    }
  }

  // Before 2.8.3, a new value replaces the old one of any subsection (conf_remove_now).
  void set(const Setting& setting) {
    std::erase_if(conf_.settings, [&](const Setting& old) {
      const bool is_lost = old.section == setting.section && old.key == setting.key &&
                           old.subsection != setting.subsection && !keeps_subsections();
      if (is_lost) {
        conf_.ignored.push_back(
            {old.line,
             fmt::format("{} replaces, since nfs-utils before 2.8.3 keeps one value for all sections named [{}]",
                         setting.line.where(), old.section)});
      }
      return is_lost;
    });
    conf_.settings.push_back(setting);
  }

  // The releases before nfs.conf kept them too. Where it is not known, the file is taken as it is written.
  bool keeps_subsections() {
    if (!keeps_subsections_) {
      keeps_subsections_ = host::nfs_utils_has(tree_, host::Feature::subsections) != false ||
                           host::nfs_utils_has(tree_, host::Feature::nfs_conf) == false;
    }
    return *keeps_subsections_;
  }

  static std::optional<std::string> parse_value(std::string_view text) {
    if (text.starts_with('"') || text.starts_with('\'')) {
      const std::size_t end = text.find(text.front(), 1);
      return end == std::string_view::npos ? std::nullopt : std::optional(std::string(text.substr(1, end - 1)));
    }
    // The value's first character stays even if it is white space, so in a file from Windows "key=" has a value.
    text = text.substr(0, text.find_first_of("#;"));
    return std::string(trim(text).empty() ? text.substr(0, 1) : trim(text));
  }

  void include(const host::Line& line, const std::string& value, const Section& section, unsigned depth) {
    const bool optional = value.starts_with('-');
    const std::string name = value.substr(optional ? 1 : 0);
    const std::string file = normal_path(name.starts_with('/') ? name : parent_of(line.file) + "/" + name);
    if (depth == deepest_include || ++includes_ > most_includes) {
      conf_.ignored.push_back({line, "includes files in a circle"});
    } else if (const auto content = tree_.peek(file, host::without_comments)) {
      parse(file, *content, section, depth + 1);
    } else if (!optional) {
      conf_.ignored.push_back({line, "names a file that cannot be read"});
    }
  }

  const host::Tree& tree_;
  NfsConf conf_;
  unsigned includes_ = 0;
  std::optional<bool> keeps_subsections_;
};

std::optional<std::uint16_t> port_of(std::string_view number) {
  const auto port = parse_number(number);
  return port && *port > 0 && *port <= UINT16_MAX ? std::optional<std::uint16_t>(*port) : std::nullopt;
}

std::optional<std::uint16_t> look_up_service(const host::Tree& tree, const std::string& name) {
  const host::LineTest names_it = [&](std::string_view line) {
    const auto parts = words(split_once(line, '#').first);
    return parts.size() > 1 && parts[1].ends_with("/tcp") && contains(parts, name);
  };
  const std::string found =
      tree.read("/etc/services", [&](auto content) { return host::keep_lines(content, names_it); }).value_or("");
  return found.empty() ? std::nullopt : port_of(split_once(words(found).at(1), '/').first);
}

// RHEL 7 has nfs.conf, and its unit passes them on all the same.
bool passes_on(const host::Tree& tree, const host::Line& line) {
  const host::Distribution distribution = host::read_distribution(tree);
  if (!mentions(line.text, {"RPCNFSD"})) {
    return false;
  }
  if (host::nfs_utils_has(tree, host::Feature::nfs_conf) == false) {
    // Debian's script makes RPCNFSDARGS from the other two variables, whatever it was.
    return distribution.family != host::Distribution::Family::debian || !mentions(line.text, {"RPCNFSDARGS"});
  }
  return (distribution.family == host::Distribution::Family::rhel && distribution.release == 7U) ||
         any_of(host::read_boot_commands(tree),
                [](const host::Line& each) { return mentions(each.text, {"RPCNFSDARGS"}); });
}

// As the keys of nfs.conf that mean the same.
ConfiguredListener listener_in_options(const host::Line& line) {
  const std::string_view rest = std::string_view(line.text).substr(line.text.find("--rdma") + std::strlen("--rdma"));
  ConfiguredListener listener{Setting{"nfsd", "", "rdma", "y", line}};
  if (rest.starts_with('=')) {
    listener.rdma_port = {"nfsd", "", "rdma-port", std::string(rest.substr(1, rest.find_first_of(" \t\"'") - 1)), line};
  }
  return listener;
}

}  // namespace

bool Setting::is_true() const { return is_one_of(lower_case(value), {"1", "t", "true", "y", "yes", "on"}); }

std::optional<Setting> NfsConf::find(std::string_view section, std::string_view key,
                                     std::string_view subsection) const {
  std::string name(key);
  std::optional<host::Line> first;
  for (std::size_t hops = 0; hops <= settings.size(); ++hops) {
    const auto found = std::find_if(settings.rbegin(), settings.rend(), [&](const Setting& each) {
      return each.section == section && each.subsection == subsection && each.key == name;
    });
    if (found == settings.rend()) {
      break;
    }
    first = first.value_or(found->line);
    if (!found->value.starts_with('$')) {
      return Setting{found->section, found->subsection, std::string(key), found->value, *first};
    }
    section = "environment";
    name = lower_case(found->value.substr(1));
  }
  return std::nullopt;
}

std::string read_main_file(const host::Tree& tree, const std::string& path) {
  if (tree.names_in(path + ".d").empty()) {
    return tree.read(path, host::without_comments).value_or("");
  }
  return tree.peek(path, host::without_comments).value_or("");
}

NfsConf read_nfs_conf(const host::Tree& tree, const std::string& path) {
  ConfParser parser(tree);
  parser.read_with_drop_ins("/usr" + path, tree.peek("/usr" + path, host::without_comments).value_or(""));
  parser.read_with_drop_ins(path, read_main_file(tree, path));
  return parser.take();
}

std::vector<host::Line> read_nfsd_options(const host::Tree& tree) {
  std::vector<host::Line> lines;
  for (const char* file : {"/etc/default/nfs-kernel-server", "/etc/sysconfig/nfs"}) {
    append(lines, tree.grep(file, [](auto line) { return !host::is_comment(line) && mentions(line, {"--rdma"}); }));
  }
  return lines;
}

ConfiguredListener configured_listener(const NfsConf& conf, const host::Tree& tree) {
  ConfiguredListener listener{conf.find("nfsd", "rdma"), conf.find("nfsd", "rdma-port")};
  for (const host::Line& line : read_nfsd_options(tree)) {
    listener = passes_on(tree, line) ? listener_in_options(line) : listener;
  }
  if (!listener.rdma || is_one_of(lower_case(listener.rdma->value), {"0", "f", "false", "n", "no", "off"})) {
    return listener;
  }
  if (listener.rdma->is_true()) {
    listener.service = listener.rdma_port ? listener.rdma_port->value : "nfsrdma";
  } else {
    listener.service = listener.rdma->value;  // rpc.nfsd takes a value that is neither true nor false for the port.
  }
  const auto port = Fact<std::optional<std::uint16_t>>::from([&] {
    return parse_number(listener.service) ? port_of(listener.service) : look_up_service(tree, listener.service);
  });
  listener.port = port.or_empty();
  listener.is_certain = static_cast<bool>(port);
  return listener;
}

}  // namespace nfsordma::config
