#include "setup/templates.h"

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

std::string default_export_options() {
  return option_list(
#include "mounts/export.options.inc"
  );
}

std::string default_mount_options() {
  return option_list(
#include "mounts/mount.options.inc"
  );
}

}  // namespace nfsordma::setup
