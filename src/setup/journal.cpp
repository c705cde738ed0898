#include "setup/journal.h"

#include <fcntl.h>
#include <sys/file.h>

#include <fmt/core.h>

#include "base/deadline.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace nfsordma::setup {
namespace {

constexpr Duration lock_timeout = 120s;

Fd lock(const std::string& folder) {
  make_folders(folder);
  // Not the folder itself, which any user could open and lock.
  Fd file = open_file(folder + "/.lock", O_RDWR | O_CREAT, 0600);
  if (!wait_until(Deadline(lock_timeout), [&] { return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0; })) {
    throw cannot_test(
        fmt::format("another `nfsordma setup` has been at work for over {}", format_duration(lock_timeout)));
  }
  return file;
}

}  // namespace

Journal::Journal(std::string folder) : folder_(std::move(folder)), lock_(lock(folder_)) {}

unsigned Journal::next_id() const {
  std::uint64_t highest = 0;
  for (const std::string& name : list_folder(folder_)) {
    highest = std::max(highest, parse_number(split_once(name, '.').first).value_or(0));
  }
  return static_cast<unsigned>(highest + 1);
}

void Journal::save(const Entry& entry) const {
  write_atomically(path_of(entry), pretty_json(with_schema(encode(entry))));
}

void Journal::remove(const Entry& entry) const {
  const std::string path = path_of(entry);
  check(::unlink(path.c_str()), "remove", path);
}

std::string Journal::path_of(const Entry& entry) const { return fmt::format("{}/{}.json", folder_, entry.id); }

}  // namespace nfsordma::setup
