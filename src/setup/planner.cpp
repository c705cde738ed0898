#include "setup/plan.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/process.h"

namespace nfsordma::setup {

void Plan::load_module(const std::string& name, const std::string& loaded_as, const std::string& reason) {
  if (!path_exists("/sys/module/" + loaded_as)) {
    require_program("modprobe", "kmod", "kmod");
    changes.push_back({LoadModule{name}, reason});
  }
}

void Plan::require_program(const std::string& name, const std::string& debian_package,
                           const std::string& rhel_package) {
  require([&] {
    if (!find_program(name)) {
      throw cannot_test(name + " is not installed", find_program("dnf") ? "Run: dnf install " + rhel_package
                                                                        : "Run: apt-get install " + debian_package);
    }
  });
}

}  // namespace nfsordma::setup
