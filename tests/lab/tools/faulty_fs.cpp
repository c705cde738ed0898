// A FUSE file system that passes a directory through, with the faults that a file lists. Each line of that is
// "KIND PART OFFSET", and applies to the files whose names hold PART.

#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <fuse.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr const char* faults_path = "/run/faults";

std::string real(const char* path) { return std::string("/srv/export") + path; }
int negated(ssize_t result) { return result < 0 ? -errno : static_cast<int>(result); }
int descriptor(const fuse_file_info* file) { return static_cast<int>(file->fh); }

// Its offset, if the file has that fault.
std::optional<off_t> fault(const std::string& kind, const std::string& path) {
  std::ifstream faults(faults_path);
  std::string its_kind;
  std::string part;
  for (off_t offset = 0; faults >> its_kind >> part >> offset;) {
    if (its_kind == kind && path.find(part) != std::string::npos) {
      return offset;
    }
  }
  return std::nullopt;
}

void flip(const std::string& kind, const char* path, char* bytes, ssize_t size, off_t offset) {
  if (const auto at = fault(kind, path); at && *at >= offset && *at < offset + size) {
    bytes[*at - offset] ^= 1;
  }
}

int open_file(const char* path, mode_t mode, fuse_file_info* file) {
  if (fault("refuse-open", path)) {
    return -EIO;
  }
  const int opened = ::open(real(path).c_str(), O_RDWR | O_CLOEXEC | (file->flags & (O_CREAT | O_TRUNC)), mode);
  file->fh = static_cast<std::uint64_t>(opened);
  file->direct_io = 1;
  return std::min(negated(opened), 0);
}

int read_file(const char* path, char* bytes, std::size_t size, off_t offset, fuse_file_info* file) {
  const ssize_t length = ::pread(descriptor(file), bytes, size, offset);
  flip("read", path, bytes, length, offset);
  if (fault("read-once", path) && ::unlink(faults_path) == 0) {
    return -EIO;
  }
  return negated(length);
}

int write_file(const char* path, const char* bytes, std::size_t size, off_t offset, fuse_file_info* file) {
  std::vector<char> copy(bytes, bytes + size);
  flip("write", path, copy.data(), static_cast<ssize_t>(size), offset);
  if (const auto seconds = fault("write-slowly", path)) {
    ::usleep(static_cast<useconds_t>(*seconds * 1'000'000));
  }
  return negated(::pwrite(descriptor(file), copy.data(), size, offset));
}

int list(const char* path, void* buffer, fuse_fill_dir_t add, off_t /*offset*/, fuse_file_info* /*file*/,
         fuse_readdir_flags /*flags*/) {
  DIR* directory = ::opendir(real(path).c_str());
  if (directory == nullptr) {
    return -errno;
  }
  while (const dirent* entry = ::readdir(directory)) {  // NOLINT(concurrency-mt-unsafe): the stream is its own.
    // The removal of the scratch directory must find it, so it is hidden only until that has begun.
    const bool is_hidden = fault("hide", entry->d_name) && ::faccessat(::dirfd(directory), "names", F_OK, 0) == 0;
    if (struct stat status{.st_ino = entry->d_ino}; !is_hidden) {
      add(buffer, entry->d_name, &status, 0, {});
    }
  }
  return ::closedir(directory);
}

int rename_file(const char* from, const char* to, unsigned /*flags*/) {
  if (fault("empty-on-rename", from) && ::truncate(real(from).c_str(), 0) < 0) {
    return -errno;
  }
  return negated(::rename(real(from).c_str(), real(to).c_str()));
}

int get_attribute(const char* path, const char* key, char* value, std::size_t size) {
  const ssize_t length = ::getxattr(real(path).c_str(), key, value, size);
  flip("attribute", path, value, size == 0 ? 0 : length, 0);
  return negated(length);
}

}  // namespace

int main(int argc, char** argv) {
  using File = fuse_file_info*;
  fuse_operations operations{};
  operations.init = [](fuse_conn_info* connection, fuse_config* config) -> void* {
    connection->want |= FUSE_CAP_POSIX_ACL;
    config->use_ino = 1;
    config->attr_timeout = 0;
    return nullptr;
  };
  operations.getattr = [](const char* path, struct stat* status, File) {
    return negated(::lstat(real(path).c_str(), status));
  };
  operations.readlink = [](const char* path, char* to, std::size_t size) {
    const ssize_t length = ::readlink(real(path).c_str(), to, size - 1);
    to[std::max<ssize_t>(length, 0)] = 0;
    return std::min(negated(length), 0);
  };
  operations.mkdir = [](const char* path, mode_t mode) { return negated(::mkdir(real(path).c_str(), mode)); };
  operations.unlink = [](const char* path) { return negated(::unlink(real(path).c_str())); };
  operations.rmdir = [](const char* path) { return negated(::rmdir(real(path).c_str())); };
  operations.symlink = [](const char* to, const char* path) {
    return fault("refuse-link", path) ? -EIO : negated(::symlink(to, real(path).c_str()));
  };
  operations.rename = rename_file;
  operations.chmod = [](const char* path, mode_t mode, File) { return negated(::chmod(real(path).c_str(), mode)); };
  operations.truncate = [](const char* path, off_t size, File) {
    return negated(::truncate(real(path).c_str(), size));
  };
  operations.utimens = [](const char* path, const timespec* times, File) {
    return negated(::utimensat(AT_FDCWD, real(path).c_str(), times, AT_SYMLINK_NOFOLLOW));
  };
  operations.open = [](const char* path, File file) { return open_file(path, 0, file); };
  operations.create = open_file;
  operations.release = [](const char*, File file) { return ::close(descriptor(file)); };
  operations.read = read_file;
  operations.write = write_file;
  operations.statfs = [](const char* path, struct statvfs* status) {
    return negated(::statvfs(real(path).c_str(), status));
  };
  operations.readdir = list;
  operations.setxattr = [](const char* path, const char* key, const char* value, std::size_t size, int flags) {
    return negated(::setxattr(real(path).c_str(), key, value, size, flags));
  };
  operations.getxattr = get_attribute;
  return fuse_main(argc, argv, &operations, nullptr);
}
