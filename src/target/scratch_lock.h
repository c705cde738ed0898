#pragma once

#include <string>
#include <vector>

#include "base/handle.h"
#include "host/nfs.h"

namespace nfsordma::target {

inline constexpr const char* scratch_prefix = "nfsordma-scratch-";

// All that a run makes in its target.
struct ScratchManifest {
  std::string target;
  std::string directory;
  unsigned files = 0;
  bool has_work_directory = false;
  Identity user;

  static void fields(auto& self, auto& field) {
    field("place", self.target);
    field("folder", self.directory);
    field("files", self.files);
    field("has_work_folder", self.has_work_directory);
    field("user", self.user);
  }
};

// A file in /var/tmp that names a scratch directory before it is made, and stays locked while any process of that run
// lives. One of this user's that can be locked therefore proves that its directory is ours, and not in use.
class ScratchLock {
 public:
  // Where the file cannot be written the run goes on without, and nothing will ever prove the directory ours.
  explicit ScratchLock(ScratchManifest manifest);

  // Each is ours until it is destroyed.
  static std::vector<ScratchLock> abandoned();

  const ScratchManifest& manifest() const { return manifest_; }
  bool is_on_disk() const { return static_cast<bool>(file_); }

  // Once there is nothing left to remove.
  void discard();

 private:
  ScratchLock(ScratchManifest manifest, Fd file) : manifest_(std::move(manifest)), file_(std::move(file)) {}

  ScratchManifest manifest_;
  Fd file_;
};

}  // namespace nfsordma::target
