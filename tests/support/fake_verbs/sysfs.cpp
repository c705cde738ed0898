#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <string_view>

#include "support/fake_verbs/card.h"

// Before the product calls either library, it lists the kernel's devices. While there is a fake device, that one
// directory is replaced with ours. std::filesystem opens it with openat, or before libstdc++ 12 with opendir.
namespace nfsordma::fake_verbs {

// Under names of their own, because libc's headers may define these two inline.
int open_at(int directory, const char* path, int flags, mode_t mode) asm("openat");
DIR* open_listing(const char* path) asm("opendir");

int open_at(int directory, const char* path, int flags, mode_t mode) {
  if (std::string_view(path) == "/sys/class/infiniband" && card().is_present) {
    path = NFSORDMA_SOURCE_DIR "/tests/support/fake_verbs/sysfs";
  }
  return static_cast<int>(::syscall(SYS_openat, directory, path, flags, mode));
}

DIR* open_listing(const char* path) {
  const int directory = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
  return directory < 0 ? nullptr : ::fdopendir(directory);
}

}  // namespace nfsordma::fake_verbs
