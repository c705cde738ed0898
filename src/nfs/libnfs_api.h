#pragma once

// libnfs's headers need these first, and in this order.
// clang-format off
#include <sys/time.h>
#include <cstddef>
#include <cstdint>
#include <nfsc/libnfs.h>
#include <nfsc/libnfs-raw.h>
#include <nfsc/libnfs-raw-mount.h>
// clang-format on

#include <fcntl.h>

#include <span>

#include "base/deadline.h"
#include "base/text.h"

// The calls that libnfs 6 changed, in one form. Each returns whether it was queued, but `open`, which returns 0 if so.
namespace nfsordma::nfs::libnfs {

#ifdef LIBNFS_API_V2

inline bool mount(rpc_context* rpc, rpc_cb done, char* path, void* data) {
  return ::rpc_mount3_mnt_task(rpc, done, path, data) != nullptr;
}
inline bool unmount(rpc_context* rpc, rpc_cb done, char* path, void* data) {
  return ::rpc_mount3_umnt_task(rpc, done, path, data) != nullptr;
}
inline bool list_exports(rpc_context* rpc, rpc_cb done, void* data) {
  return ::rpc_mount3_export_task(rpc, done, data) != nullptr;
}

inline bool read(nfs_context* nfs, nfsfh* file, std::uint64_t offset, std::span<std::byte> buffer, nfs_cb done,
                 void* data) {
  return ::nfs_pread_async(nfs, file, buffer.data(), buffer.size(), offset, done, data) == 0;
}
inline bool write(nfs_context* nfs, nfsfh* file, std::uint64_t offset, std::span<std::byte> buffer, nfs_cb done,
                  void* data) {
  return ::nfs_pwrite_async(nfs, file, buffer.data(), buffer.size(), offset, done, data) == 0;
}

inline int open(nfs_context* nfs, const char* path, int flags, int permissions, nfs_cb done, void* data) {
  return ::nfs_open2_async(nfs, path, flags, permissions, done, data);
}

inline constexpr bool reads_in_place = true;

#else

inline bool mount(rpc_context* rpc, rpc_cb done, char* path, void* data) {
  return ::rpc_mount3_mnt_async(rpc, done, path, data) == 0;
}
inline bool unmount(rpc_context* rpc, rpc_cb done, char* path, void* data) {
  return ::rpc_mount3_umnt_async(rpc, done, path, data) == 0;
}
inline bool list_exports(rpc_context* rpc, rpc_cb done, void* data) {
  return ::rpc_mount3_export_async(rpc, done, data) == 0;
}

inline bool read(nfs_context* nfs, nfsfh* file, std::uint64_t offset, std::span<std::byte> buffer, nfs_cb done,
                 void* data) {
  return ::nfs_pread_async(nfs, file, offset, buffer.size(), done, data) == 0;
}
inline bool write(nfs_context* nfs, nfsfh* file, std::uint64_t offset, std::span<std::byte> buffer, nfs_cb done,
                  void* data) {
  return ::nfs_pwrite_async(nfs, file, offset, buffer.size(), buffer.data(), done, data) == 0;
}

inline int open(nfs_context* nfs, const char* path, int flags, int permissions, nfs_cb done, void* data) {
  if ((flags & O_CREAT) != 0) {
    return ::nfs_create_async(nfs, path, flags, permissions, done, data);
  }
  return ::nfs_open_async(nfs, path, flags, done, data);
}

inline constexpr bool reads_in_place = false;

#endif

// Waits at most `timeout` for the socket, and lets libnfs do its work. Returns false if the connection has failed.
// Its own synchronous calls would do, but they can wait for ever.
inline bool serve(rpc_context* rpc, Duration timeout) {
  pollfd fds{::rpc_get_fd(rpc), static_cast<decltype(pollfd::events)>(::rpc_which_events(rpc)), 0};
  return ::poll(&fds, 1, static_cast<int>(timeout / 1ms)) <= 0 || ::rpc_service(rpc, fds.revents) >= 0;
}

inline std::string last_error(rpc_context* rpc) {
  const char* text = ::rpc_get_error(rpc);
  return text == nullptr || *text == '\0' ? "the connection failed" : text;
}

// From release 5, a context has an error of its own beside that of its connection.
inline std::string last_error(nfs_context* nfs) {
  const char* text = ::nfs_get_error(nfs);
  return text == nullptr || *text == '\0' ? last_error(::nfs_get_rpc_context(nfs)) : text;
}

// The errno of a failed call. For READ and WRITE libnfs gives EFAULT, and the true errno only in the text, as in
// "Write failed with NFS3ERR_NOSPC(-28)". EINTR is that of a call which we abandoned.
inline int code_of(int status, std::string_view text) {
  if (const std::size_t at = text.rfind("(-"); status == -EFAULT && at != std::string_view::npos) {
    const auto code = parse_number(split_once(text.substr(at + 2), ')').first);
    return code > 0U && code < 256U ? static_cast<int>(*code) : EIO;
  }
  return status >= 0 || status == -EFAULT || status == -EINTR ? EIO : -status;
}

}  // namespace nfsordma::nfs::libnfs
