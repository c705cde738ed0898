#include "setup/templates.h"

#include <map>

#include "base/text.h"

namespace nfsordma::setup {
namespace {

// One option a line, with comments.
std::string option_list(std::string_view file) {
  std::vector<std::string> options;
  for (const std::string_view line : split(file, '\n')) {
    if (const std::string_view option = trim(split_once(line, '#').first); !option.empty()) {
      options.emplace_back(option);
    }
  }
  return join(options, ",");
}

}  // namespace

std::string_view template_text(std::string_view name) {
  static const std::map<std::string_view, std::string_view> templates{
#include "templates.inc"
  };
  return templates.at(name);
}

std::string default_export_options() { return option_list(template_text("export.options")); }
std::string default_mount_options() { return option_list(template_text("mount.options")); }

}  // namespace nfsordma::setup
