#include "support/manual.h"

#include "base/files.h"
#include "base/text.h"
#include "support/support.h"

namespace nfsordma {

std::vector<std::string> manual_pages() {
  std::vector<std::string> pages{"README.md"};
  for (const std::string& name : list_directory(source_path("docs"))) {
    if (name.ends_with(".md")) {
      pages.push_back("docs/" + name);
    }
  }
  return pages;
}

std::vector<std::string> code_in(const std::string& page, const std::string& language) {
  const std::string text = read_file(source_path(page));
  std::vector<std::string> lines;
  bool is_inside = false;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("```")) {
      is_inside = line.substr(3) == language;
    } else if (is_inside) {
      lines.emplace_back(line);
    }
  }
  return lines;
}

}  // namespace nfsordma
