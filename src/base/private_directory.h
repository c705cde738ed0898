#pragma once

#include <string>

#include "base/handle.h"

namespace nfsordma {

// A new directory that only its owner can enter. It is removed with all that it holds.
class PrivateDirectory : NonMovable {
 public:
  // Fails if the path exists.
  explicit PrivateDirectory(std::string path);
  ~PrivateDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace nfsordma
