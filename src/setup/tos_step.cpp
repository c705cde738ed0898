#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "host/qos.h"
#include "setup/steps.h"
#include "survey/ports.h"

namespace nfsordma::setup {
namespace {

std::string settings_of(const std::string& device) { return fmt::format("{}/{}", host::rdma_cm_settings, device); }

// configfs shows a device's settings only while it has a directory. They outlive it, and it would keep rdma_cm loaded.
class ShownSettings : NonMovable {
 public:
  explicit ShownSettings(const std::string& device)
      : path_(settings_of(device)), is_ours_(::mkdir(path_.c_str(), 0755) == 0) {
    if (!is_ours_ && errno != EEXIST) {
      throw os_error(errno, "make the directory", path_);
    }
  }
  ~ShownSettings() {
    if (is_ours_) {
      ::rmdir(path_.c_str());
    }
  }

 private:
  std::string path_;
  bool is_ours_;
};

}  // namespace

std::string SetTos::command() const {
  return fmt::format("mkdir -p {0} && echo {1} > {2} && rmdir {0}", shell_word(settings_of(device)), tos,
                     shell_word(host::default_tos_path(device, port)));
}

std::string SetTos::undo_command() const { return SetTos{device, port, before}.command(); }

// Without root, only a route tells.
std::optional<std::uint64_t> SetTos::in_force(const host::Tree& tree) const {
  const auto shown = Fact<std::string>::from([&] {
    return tree.ask(fmt::format("default-tos-{}-{}", device, port), [&] {
      const ShownSettings settings(device);
      return read_file(host::default_tos_path(device, port));
    });
  });
  if (shown) {
    return parse_number(trim(*shown));
  }
  for (const survey::SurveyedPort& each : survey::survey_ports(tree)) {
    if (each.device == device && each.number == port && each.tos && !each.tos->is_forced) {
      return each.tos->value;
    }
  }
  return std::nullopt;
}

Standing SetTos::check(const host::Tree& tree) const { return Standing::in_place_if(in_force(tree) == tos); }

void SetTos::apply() const {
  const ShownSettings settings(device);
  write_control_file(host::default_tos_path(device, port), std::to_string(tos));
  if (in_force({}) != tos) {
    throw check_failed(fmt::format("the kernel did not keep the {}", subject()));
  }
}

void SetTos::revert() const {
  if (in_force({}) == tos) {
    SetTos{device, port, before}.apply();
  }
}

}  // namespace nfsordma::setup
