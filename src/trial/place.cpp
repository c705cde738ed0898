#include "trial/place.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace nfsordma::trial {
namespace {

std::string joined(const std::string& folder, const std::string& name) {
  return folder + (folder.empty() || name.empty() || folder.ends_with('/') ? "" : "/") + name;
}

}  // namespace

std::string Place::text() const { return joined(target ? target->name.text() : path, subfolder); }

Place Place::inside(const std::string& name) const {
  Place inner = *this;
  inner.subfolder = joined(subfolder, name);
  return inner;
}

std::string parse_subfolder(const std::string& text) {
  std::string subfolder;
  for (const std::string_view name : split(text, '/')) {
    if (name == ".." || text.starts_with('/')) {
      throw bad_input(fmt::format("--scratch must name a folder inside the one under test, and '{}' may not be", text),
                      "Give a relative path without '..', such as: --scratch projects/tmp");
    }
    subfolder = name == "." ? subfolder : joined(subfolder, std::string(name));
  }
  return subfolder;
}

}  // namespace nfsordma::trial
