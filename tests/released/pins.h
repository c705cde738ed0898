#pragma once

#include "base/files.h"
#include "base/text.h"
#include "support/support.h"

namespace nfsordma {

// The lines of a list in tests/fixtures/released/. A line may be added there, and never changed or removed.
inline std::vector<std::string> pinned(const std::string& list) {
  const std::string text = read_file(fixture_path("released/" + list));
  const auto lines = split(trim(text), '\n');
  return {lines.begin(), lines.end()};
}

}  // namespace nfsordma
