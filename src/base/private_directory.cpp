#include "base/private_directory.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"

namespace nfsordma {

PrivateDirectory::PrivateDirectory(std::string path) : path_(std::move(path)) {
  check(::mkdir(path_.c_str(), 0700), "make the directory", path_);
}

PrivateDirectory::~PrivateDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace nfsordma
