#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "base/units.h"

namespace nfsordma {

inline constexpr std::size_t max_file_size = 256_MiB;

// Always close-on-exec.
Fd open_file(const std::string& path, int flags, unsigned mode = 0);

std::string read_file(const std::string& path);
std::string read_to_end(const Fd& file, std::string_view name);

// The trimmed content of a sysfs or procfs file, or nothing if it cannot be read.
std::optional<std::string> read_attribute(const std::string& path);

// The names in a directory, in version order ("2" before "10"). A missing directory is empty.
std::vector<std::string> list_directory(const std::string& path);

bool path_exists(const std::string& path);
bool is_directory(const std::string& path);

// The part before the last slash: "." if there is none.
std::string parent_of(const std::string& path);

// The part after the last slash.
std::string name_of_file(const std::string& path);

// Absolute, with no ".", ".." or extra slash, by its text alone. Appended to a directory, it stays inside.
std::string normal_path(const std::string& path);

// Whether a normal path is the directory, or leads through it.
bool lies_within(const std::string& path, const std::string& directory);

// Absolute, with symbolic links resolved as far as the path exists.
std::string resolve_path(const std::string& path);

// The directories that `mkdir -p` would make, outermost first.
std::vector<std::string> missing_directories(const std::string& path);
void make_directories(const std::string& path);

enum class IfExists { replace, fail };

// A reader sees the old content or the new, never a mixture, even after a crash.
void write_atomically(const std::string& path, std::string_view content, IfExists if_exists = IfExists::replace);

// Makes the directory's entries survive a crash, where the file system can.
void sync_directory(const std::string& directory);

// Removes what a killed write_atomically has left. Nobody may be writing in the directory.
void remove_drafts(const std::string& directory);
bool is_draft(const std::string& name);

// Fails if the name exists.
void write_new_file(const std::string& path, std::string_view content);

// One write(2), as the kernel's control files need.
void write_control_file(const std::string& path, std::string_view content);

}  // namespace nfsordma
