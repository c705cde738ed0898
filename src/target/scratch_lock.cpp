#include "target/scratch_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fmt/core.h>

#include "base/files.h"
#include "base/json.h"
#include "workload/job.h"

namespace nfsordma::target {
namespace {

// It outlasts a reboot, and every user may write there.
constexpr const char* ticket_folder = "/var/tmp";

std::string ticket_name(const std::string& folder) { return "." + folder + ".json"; }
std::string ticket_path(const std::string& name) { return fmt::format("{}/{}", ticket_folder, name); }

// Anyone can put a file there, so only one that nobody else could have written is believed.
bool lock_own_ticket(const Fd& file) {
  struct stat status {};
  const auto is_own = [&] {
    return ::fstat(file.get(), &status) == 0 && status.st_uid == ::geteuid() && status.st_mode == (S_IFREG | 0600) &&
           status.st_nlink == 1;
  };
  // Again with the lock, since its run may just have discarded it.
  return is_own() && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 && is_own();
}

}  // namespace

Ticket::Ticket(Belongings belongings) : belongings_(std::move(belongings)) {
  const std::string path = ticket_path(ticket_name(belongings_.folder));
  const std::string text = compact_json(with_schema(encode(belongings_)));
  file_ = Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Locked while it is empty, so another run never takes it for an abandoned one.
  if (::flock(file_.get(), LOCK_EX) < 0 || ::write(file_.get(), text.data(), text.size()) != std::ssize(text)) {
    discard();
  }
}

std::vector<Ticket> Ticket::abandoned() {
  std::vector<Ticket> tickets;
  for (const std::string& name : list_folder(ticket_folder)) {
    if (!name.starts_with(std::string(".") + scratch_prefix)) {
      continue;
    }
    try {
      if (Fd file = open_file(ticket_path(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK); lock_own_ticket(file)) {
        const Json json = parse_json(read_to_end(file, name));
        check_schema(json);
        if (const auto found = decode<Belongings>(json);
            ticket_name(found.folder) == name && found.files <= workload::max_jobs) {
          tickets.push_back({found, std::move(file)});
        }
      }
    } catch (const Error&) {
      // It proves nothing.
    }
  }
  return tickets;
}

void Ticket::discard() {
  if (file_) {
    ::unlink(ticket_path(ticket_name(belongings_.folder)).c_str());
    file_ = Fd();
  }
}

}  // namespace nfsordma::target
