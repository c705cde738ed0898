#include "setup/steps.h"

#include <sys/stat.h>

#include <fmt/core.h>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

// The steps that belong to no one role. The others are beside their planners.
namespace nfsordma::setup {

std::string LoadModule::command() const { return shell_command({"modprobe", name}); }

void LoadModule::apply() const {
  try {
    run_program({"modprobe", "--", name}, 30s);
  } catch (const Error& error) {
    throw cannot_test(error.what(),
                      "Check that this kernel's modules are installed, and that nothing in /etc/modprobe.d blocks it.");
  }
}

std::string MakeFolder::command() const { return shell_command({"mkdir", path}); }

void MakeFolder::apply() const { check(::mkdir(path.c_str(), 0755), "make the folder", path); }

void MakeFolder::revert() const {
  if (::rmdir(path.c_str()) < 0 && errno != ENOENT) {
    throw os_error(errno, "remove the folder", path);
  }
}

std::string command_of(const Step& step) {
  return std::visit([](const auto& each) { return each.command(); }, step);
}

}  // namespace nfsordma::setup
