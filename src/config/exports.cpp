#include "config/exports.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/address.h"
#include "base/fact.h"
#include "base/files.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "config/nfs_conf.h"
#include "host/system.h"

namespace nfsordma::config {
namespace {

bool is_space(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

// Words as exportfs cuts them. An empty word ends the entry or, in place of a path, the whole file.
class ExportWords {
 public:
  ExportWords(const std::string& file, std::string_view content)
      : lines_(host::lines_of(file, content)), rest_(content) {}

  std::string next_path() { return next(" \t\n"); }
  std::string next_client() { return next(" \t"); }

  const host::Line& line() const { return lines_[word_line_]; }  // Of the latest word.
  std::string_view rest() const { return rest_; }

 private:
  // A backslash at the end of a line counts as a space.
  char peek() const { return rest_.starts_with("\\\n") ? ' ' : rest_.front(); }

  void advance() {
    const std::size_t length =
        rest_.starts_with("\\\n") ? std::min(rest_.find_first_not_of(" \t", 2), rest_.size()) : 1;
    line_ += rest_.substr(0, length).find('\n') == std::string_view::npos ? 0U : 1U;
    rest_.remove_prefix(length);
  }

  std::string next(std::string_view skipped) {
    while (!rest_.empty() && (peek() == '#' || skipped.find(peek()) != std::string_view::npos)) {
      if (peek() == '#') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else {
        advance();
      }
    }
    word_line_ = line_;
    std::string word;
    for (bool quoted = false; !rest_.empty() && (quoted || !is_space(peek())); advance()) {
      if (peek() == '"') {
        quoted = !quoted;
      } else {
        word += peek();
      }
    }
    if (!rest_.empty() && peek() != '\n') {
      advance();
    }
    return unescape_octal(word);
  }

  std::vector<host::Line> lines_;
  std::string_view rest_;
  std::size_t line_ = 0;
  std::size_t word_line_ = 0;
};

std::string without_option(const std::string& line, const std::string& option) {
  for (const auto& [wrong, right] : {std::pair{",{},", ","}, {",{})", ")"}, {"({},", "("}}) {
    if (std::string fixed = replace_all(line, fmt::format(fmt::runtime(wrong), option), right); fixed != line) {
      return fixed;
    }
  }
  return "";
}

std::string name_of_option(std::string_view option) { return std::string(split_once(option, '=').first); }

std::string without_options(std::string_view options, const std::vector<std::string>& names) {
  std::vector<std::string> kept;
  for (const std::string_view option : split(options, ',')) {
    if (!contains(names, name_of_option(option))) {
      kept.emplace_back(option);
    }
  }
  return join(kept, ",");
}

// The names of those that a newer exportfs has, or a vendor's. A number continues the list of squash_uids.
std::vector<std::string> foreign_options_in(std::string_view options) {
  std::vector<std::string> names;
  for (const std::string_view option :
       ExportOptions(options).refused() ? split(options, ',') : std::vector<std::string_view>()) {
    if (ExportOptions(option).refused() && option.find_first_of("0123456789") != 0) {
      names.push_back(name_of_option(option));
    }
  }
  return names;
}

// "ro,sync", of "192.0.2.0/24(ro,sync)"
std::string_view options_in(std::string_view word) { return split_once(split_once(word, '(').second, ')').first; }

// The line without the white space that follows or precedes a mark.
std::string closed_up(std::string line, std::string_view left, std::string_view right) {
  for (std::size_t before = 0; before != line.size();) {
    before = line.size();
    for (const char* space : {" ", "\t"}) {
      line = replace_all(line, fmt::format("{}{}{}", left, space, right), fmt::format("{}{}", left, right));
    }
  }
  return line;
}

class ExportParser {
 public:
  ExportParser(ExportFiles& files, const std::string& file, std::string_view content)
      : files_(files), words_(file, content) {}

  void parse() {
    for (path_ = words_.next_path(); !path_.empty(); path_ = words_.next_path()) {
      if (!parse_entry()) {
        return;
      }
    }
    if (any_of(split(words_.rest(), '\n'), [](auto line) { return !host::is_comment(line) && !trim(line).empty(); })) {
      end_file(words_.line().text.ends_with('\r') ? "is an empty line with a Windows line ending" : "has an empty path",
               "");
    }
  }

 private:
  bool parse_entry() {
    if (path_.starts_with('/')) {
      path_ = normal_path(path_);
    }
    std::string defaults;
    bool has_host = false;
    std::string word = words_.next_client();
    do {
      if (word.starts_with('-')) {
        defaults += word.substr(1);
        if (!defaults.empty() && !defaults.ends_with(',')) {
          defaults += ',';
        }
        word = words_.next_client();
      }
      if (!parse_client(word, defaults, has_host)) {
        return false;
      }
      has_host = word.find('(') == std::string::npos;
      word = words_.next_client();
    } while (!word.empty());
    return true;
  }

  bool parse_client(const std::string& word, const std::string& defaults, bool follows_bare_host) {
    const host::Line& line = words_.line();
    const auto [client, bracketed] = split_once(word, '(');
    if (client.size() < word.size() && (bracketed.empty() || bracketed.find(')') != bracketed.size() - 1)) {
      const std::string corrected = closed_up(line.text, ",", "");
      return end_file("has a space inside its options, or lacks a bracket (\"syntax error: bad option list\")",
                      corrected == line.text ? "" : corrected);
    }
    const Export entry{path_, client.empty() ? "*" : std::string(client),
                       ExportOptions(without_options(defaults + std::string(options_in(word)), files_.foreign_options)),
                       line};
    if (const auto option = entry.options.refused(files_.unknown_options)) {
      const auto problem = fmt::format("has an option that exportfs refuses (unknown keyword \"{}\")", *option);
      if (is_one_of(*option, {"rdma", "proto=rdma"})) {
        return end_file(problem + "; no export option selects RDMA", without_option(line.text, *option));
      }
      return end_file(problem, "");
    }
    if (mentions(entry.client, {",", "/"}) && !entry.client.starts_with("gss/") && !Subnet::parse(entry.client)) {
      remark(ExportRemark::Kind::bad_client,
             fmt::format("has the client '{}', which is no host and no network, so exportfs skips it", entry.client),
             "");
      return true;
    }
    if (const auto [first, is_new] = files_.taken.try_emplace({entry.path, lower_case(entry.client)}, line); !is_new) {
      remark(ExportRemark::Kind::duplicate, fmt::format("repeats {}, which wins", first->second.where()), "");
      return true;
    }
    if (word.starts_with('(') && follows_bare_host) {
      remark(ExportRemark::Kind::open_to_everyone,
             fmt::format("has a space before its bracket, so everyone gets {} and the named client only the defaults",
                         word),
             closed_up(line.text, "", "("));
    }
    files_.exports.push_back(entry);
    return true;
  }

  void remark(ExportRemark::Kind kind, const std::string& problem, const std::string& corrected) {
    files_.remarks.push_back({kind, {words_.line(), problem}, path_, corrected});
  }

  bool end_file(const std::string& problem, const std::string& corrected) {
    remark(ExportRemark::Kind::ends_the_file, problem, corrected);
    return false;
  }

  ExportFiles& files_;
  ExportWords words_;
  std::string path_;
};

ExportFiles parsed(const std::string& file, std::string_view content) {
  ExportFiles files;
  ExportParser(files, file, content).parse();
  return files;
}

// A correction must leave a whole, sound line, and bring no line below it into force that exports to everyone.
bool is_safe_correction(const ExportRemark& found, std::string_view content) {
  const host::Line& line = found.remark.line;
  const ExportFiles alone = parsed(line.file, found.corrected);
  if (!alone.remarks.empty() || alone.exports.empty() || alone.exports.front().path != found.path) {
    return false;
  }
  if (found.kind != ExportRemark::Kind::ends_the_file) {
    return true;
  }
  std::string below;
  for (const host::Line& other : host::lines_of("", content)) {
    below += other.number > line.number ? other.text + "\n" : "";
  }
  return !any_of(parsed(line.file, below).remarks,
                 [](const ExportRemark& each) { return each.kind == ExportRemark::Kind::open_to_everyone; });
}

}  // namespace

void ExportFiles::parse(const std::string& file, std::string_view content) {
  const std::size_t earlier = remarks.size();
  ExportParser(*this, file, content).parse();
  for (ExportRemark& found : std::span(remarks).subspan(earlier)) {
    if (!found.corrected.empty() && !is_safe_correction(found, content)) {
      found.corrected.clear();
    }
  }
}

ExportFiles read_export_files(const host::Tree& tree) {
  const std::string main = "/etc/exports";
  ExportFiles files{.unknown_options = options_unknown_to(tree)};
  if (host::is_truenas(tree)) {
    files.foreign_options.emplace_back("zfs_snapdir");
  }
  // exportfs knows whatever it has put in force.
  const auto active = Fact<std::vector<Export>>::from([&] { return read_active_exports(tree); });
  for (const Export& entry : active.or_empty()) {
    const std::string_view options = options_in(words(entry.line.text)[1]);
    for (const std::string& name : foreign_options_in(options)) {
      add_once(files.foreign_options, name);
    }
    std::erase_if(files.unknown_options, [&](const std::string& name) { return mentions(options, {name}); });
  }
  files.parse(main, read_main_file(tree, main));
  for (const std::string& name : tree.names_in(main + ".d")) {
    if (const std::string file = fmt::format("{}.d/{}", main, name);
        name.ends_with(".exports") && !name.starts_with('.')) {
      files.parse(file, tree.read(file, host::without_comments).value_or(""));
    }
  }
  return files;
}

std::vector<Export> read_active_exports(const host::Tree& tree) {
  const auto conf = Fact<NfsConf>::from([&] { return read_nfs_conf(tree); });
  std::string path = etab_path;
  for (const char* section : {"exportd", "mountd"}) {
    if (const auto moved = conf.or_empty().find(section, "state-directory-path")) {
      path = normal_path(moved->value + "/etab");
    }
  }
  std::vector<Export> exports;
  for (const host::Line& line : host::lines_of(path, tree.read(path).value_or(""))) {
    const auto parts = words(line.text);
    if (parts.size() >= 2 && parts[1].ends_with(')')) {
      const std::string_view client = split_once(parts[1], '(').first;
      const std::string_view options = options_in(parts[1]);
      exports.push_back({unescape_octal(parts[0]), std::string(client.empty() ? "*" : client),
                         ExportOptions(without_options(options, foreign_options_in(options))), line});
    }
  }
  return exports;
}

const Export* find_export(const std::vector<Export>& exports, const std::string& path, const std::string& client) {
  return find_export(PathIndex(exports), path, client);
}

const Export* find_export(const PathIndex<Export>& exports, const std::string& path, const std::string& client) {
  const auto* found = first_of(
      exports.at(path), [&](const Export* each) { return ::strcasecmp(each->client.c_str(), client.c_str()) == 0; });
  return found == nullptr ? nullptr : *found;
}

std::optional<bool> covers(const std::string& client, const std::string& clients) {
  if (client == "*") {
    return true;
  }
  const auto outer = Subnet::parse(client);
  const auto inner = Subnet::parse(clients);
  return outer && inner ? std::optional(outer->contains(*inner)) : std::nullopt;
}

Fsids::Fsids(const std::vector<Export>& exports) {
  for (const Export& each : exports) {
    if (const auto fsid = each.options.value("fsid")) {
      by_path_.try_emplace(each.path, *fsid);
      taken_.insert(*fsid);
    }
  }
}

std::string Fsids::choose(const std::string& path) const {
  if (by_path_.contains(path)) {
    return by_path_.at(path);
  }
  // Far above the small numbers that people choose, and never 0, which would make it the NFSv4 root.
  for (std::uint64_t fsid = 1'000'000 + stable_hash(path) % 1'000'000'000; true; ++fsid) {
    if (!taken_.contains(std::to_string(fsid))) {
      return std::to_string(fsid);
    }
  }
}

bool lacks_uuid(const host::Mounted& file_system, const std::string& kernel_release) {
  // Since Linux 5.13 a tmpfs makes one up at each mount.
  return file_system.is_nfs() || file_system.type.starts_with("fuse.") ||
         (file_system.type == "tmpfs" && !kernel_release.empty() && ::strverscmp(kernel_release.c_str(), "5.13") < 0);
}

bool needs_fsid(const host::Mounted& file_system) {
  return major(file_system.device) == 0 && !is_one_of(file_system.type, {"btrfs", "zfs"});
}

std::string exportfs_argument(const std::string& client, const std::string& path) {
  const std::string_view address = split_once(client, '/').first;
  return address.find(':') == std::string_view::npos
             ? client + ":" + path
             : fmt::format("[{}]{}:{}", address, client.substr(address.size()), path);
}

std::string escape_export_path(std::string_view path) {
  std::string word;
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    word += byte <= ' ' || byte == '"' || byte == '#' || byte == '\\' || byte >= 0x7f ? fmt::format("\\{:03o}", byte)
                                                                                      : std::string(1, letter);
  }
  return word;
}

}  // namespace nfsordma::config
