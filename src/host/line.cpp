#include "host/line.h"

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::host {

std::vector<Line> lines_of(const std::string& file, std::string_view content) {
  std::vector<Line> lines;
  for (const std::string_view text : split(content, '\n')) {
    lines.push_back({file, static_cast<unsigned>(lines.size() + 1), std::string(text)});
  }
  return lines;
}

std::string keep_lines(std::string_view content, const LineTest& keep) {
  std::string kept;
  for (const std::string_view line : split(content, '\n')) {
    kept.append(keep(line) ? line : "").push_back('\n');
  }
  const std::size_t last = kept.find_last_not_of('\n');
  return last == std::string::npos ? "" : kept.substr(0, last + 2);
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

bool may_hold_secret(std::string_view line) {
  return mentions(lower_case(line),
                  {"pass=", "passwd=", "password", "secret=", "key=", "token=", "user=", "username=", "://"});
}

}  // namespace nfsordma::host
