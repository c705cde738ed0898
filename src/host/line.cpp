#include "host/line.h"

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {
namespace {

bool names_secret(std::string_view text) {
  return mentions(lower_case(text), {"pass", "secret", "key", "token", "user", "://"});
}

// Where the first secret value at or after `from` starts. A name after a slash is part of a path.
std::size_t find_secret(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find_first_of("=:", from); at != std::string_view::npos;
       at = text.find_first_of("=:", at + 1)) {
    if (text.substr(at).starts_with("://")) {
      return at + 3;
    }
    const std::size_t start = at == 0 ? 0 : text.find_last_of(" \t,=/:", at - 1) + 1;
    if (text[at] == '=' && names_secret(text.substr(start, at - start)) && (start == 0 || text[start - 1] != '/')) {
      return at + 1;
    }
  }
  return std::string_view::npos;
}

}  // namespace

std::vector<Line> lines_of(const std::string& file, std::string_view content) {
  std::vector<Line> lines;
  for (const std::string_view text : split(content, '\n')) {
    lines.push_back({file, static_cast<unsigned>(lines.size() + 1), std::string(text)});
  }
  return lines;
}

std::string edit_lines(std::string_view content, const std::function<std::string(std::string_view)>& edit) {
  const std::string edited = join(transformed(split(content, '\n'), edit), "\n") + "\n";
  const std::size_t last = edited.find_last_not_of('\n');
  return last == std::string::npos ? "" : edited.substr(0, last + 2);
}

std::string keep_lines(std::string_view content, const LineTest& keep) {
  return edit_lines(content, [&](std::string_view line) { return std::string(keep(line) ? line : ""); });
}

bool is_comment(std::string_view line) { return trim(line).starts_with('#'); }

std::string_view before_comment(std::string_view line) {
  return is_comment(line) ? "" : line.substr(0, std::min(line.find(" #"), line.find("\t#")));
}

std::string without_comments(std::string_view content) {
  const auto emptied = [](std::string_view line) -> std::string {
    if (!is_comment(line)) {
      return std::string(line);
    }
    return line.ends_with('\\') ? "#\\" : "#";  // In nfs.conf, a backslash carries a comment on to the next line.
  };
  return join(transformed(split(content, '\n'), emptied), "\n");
}

bool may_hold_secret(std::string_view line) { return find_secret(before_comment(line), 0) != std::string_view::npos; }

std::string without_secrets(std::string_view line) {
  const std::string_view comment = line.substr(before_comment(line).size());
  std::string text(before_comment(line));
  for (std::size_t at = find_secret(text, 0); at != std::string::npos; at = find_secret(text, at)) {
    const std::size_t after_quote = text[at] == '"' ? text.find('"', at + 1) : at;
    text.replace(at, text.find_first_of(" \t,", after_quote) - at, redacted);
  }
  return text + (names_secret(comment) ? " # " + std::string(redacted) : std::string(comment));
}

}  // namespace nfsordma::host
