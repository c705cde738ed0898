#include "config/ganesha.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::config {
namespace {

constexpr const char* ganesha_conf = "/etc/ganesha/ganesha.conf";

// Only that setting, on the line where it starts. The rest can hold the keys of Ceph or S3.
std::string keep_protocols(std::string_view content) {
  const std::string text = host::edit_lines(content, [](std::string_view line) {
    return trim(line).starts_with('%') ? "" : std::string(split_once(line, '#').first);
  });
  std::vector<std::string> blocks;
  for (std::size_t start = 0, end = 0; (end = text.find_first_of("{};", start)) != std::string::npos; start = end + 1) {
    const std::string_view statement = trim(std::string_view(text).substr(start, end - start));
    if (text[end] == '{') {
      blocks.push_back(lower_case(statement));
    } else if (text[end] == '}' && !blocks.empty()) {
      blocks.pop_back();
    } else if (blocks == std::vector<std::string>{"nfs_core_param"} &&
               lower_case(trim(split_once(statement, '=').first)) == "protocols") {
      const auto lines_before = split(std::string_view(text).substr(0, text.find(statement, start)), '\n').size() - 1;
      return fmt::format("{}NFS_CORE_PARAM {{{};}}\n", std::string(lines_before, '\n'),
                         replace_all(statement, "\n", " "));
    }
  }
  return "";
}

// "-f" and its file, from arguments that end in a zero byte.
std::string keep_file_option(std::string_view command_line) {
  const auto arguments = split(command_line, '\0');
  const auto option = std::find(arguments.begin(), arguments.end() - 1, "-f");
  return option == arguments.end() - 1 ? "" : fmt::format("-f{}{}", '\0', option[1]);
}

// cephadm keeps a copy on the host, for those who may not look into the container. With several, none is certain.
std::vector<std::string> ganesha_files(const host::Tree& tree, const host::Daemon& process) {
  const std::string option =
      process.directory.empty() ? "" : tree.peek(process.directory + "/cmdline", keep_file_option).value_or("");
  const std::string file = option.empty() ? ganesha_conf : normal_path(option.substr(3));
  std::vector<std::string> files{(process.is_in_container ? process.directory + "/root" : "") + file};
  for (const std::string& cluster : tree.names_in("/var/lib/ceph")) {
    for (const std::string& daemon : tree.names_in("/var/lib/ceph/" + cluster)) {
      if (daemon.starts_with("nfs.") && file == ganesha_conf) {
        files.push_back(fmt::format("/var/lib/ceph/{}/{}{}", cluster, daemon, ganesha_conf));
      }
    }
  }
  files.resize(files.size() > 2 ? 1 : files.size());
  return files;
}

}  // namespace

std::optional<host::Line> read_ganesha_protocols(const host::Tree& tree, const host::Daemon& process) {
  for (const std::string& file : ganesha_files(tree, process)) {
    if (const auto kept = tree.peek(file, keep_protocols)) {
      const auto lines = host::lines_of(file, *kept);
      const host::Line* line = first_of(lines, [](const host::Line& each) { return !each.text.empty(); });
      if (line == nullptr) {
        return std::nullopt;
      }
      return host::Line{file, line->number, std::string(split_once(split_once(line->text, '{').second, ';').first)};
    }
  }
  return std::nullopt;
}

}  // namespace nfsordma::config
