#include "target/scratch.h"

#include <filesystem>

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "nfs/status.h"
#include "target/fault.h"
#include "target/open_target.h"
#include "workload/run.h"

namespace nfsordma::target {
namespace {

// An export can hold millions of names in one folder.
constexpr unsigned most_names_read = 1000;

Error cannot_write(const Place& place, const Error& cause) {
  const bool squashed = place.source && place.identity.uid == 0;
  const std::string message = fmt::format("user {}:{} cannot write to {}: {}", place.identity.uid, place.identity.gid,
                                          place.text(), errno_text(cause.code()));
  if (cause.code() == EROFS) {
    return cannot_test(message,
                       place.source ? "It is exported read-only, or is only a folder above the real export." : "");
  }
  return cannot_test(message,
                     std::string(squashed ? "Servers normally treat root as nobody. " : "") +
                         "Name a user who may write there with --user UID:GID, or a folder that this one may write to "
                         "with --scratch SUBDIR. Or change the folder's owner on the server.");
}

void require_space_in(engine::Folder& folder, const Place& place, const ScratchPlan& plan) {
  const auto free = folder.free_bytes();
  const std::uint64_t each = workload::laid_out_size(plan.file_size);
  if (free && (*free < plan.other_space || (plan.files > 0 && (*free - plan.other_space) / plan.files < each))) {
    const double needed = static_cast<double>(each) * plan.files + static_cast<double>(plan.other_space);
    throw cannot_test(
        fmt::format("too little space in {}: the test needs {}, and {} is free", place.text(),
                    format_bytes(static_cast<std::uint64_t>(std::min(needed, 1e19))), format_bytes(*free)),
        "Give a smaller --size.");
  }
}

std::vector<std::string> scratch_folders_in(const std::string& path) {
  std::vector<std::string> found;
  std::error_code error;
  std::filesystem::directory_iterator entry(path, error);
  for (unsigned read = 0; !error && entry != end(entry) && read < most_names_read; entry.increment(error), ++read) {
    if (const std::string name = entry->path().filename(); name.starts_with(scratch_prefix)) {
      found.push_back(name);
    }
  }
  return found;
}

// Returns the other scratch folders there, as far as the client can list them.
std::vector<std::string> make_folder(const Place& place, const ScratchPlan& plan, const std::string& name) {
  try {
    return run_isolated([&](Pulse& pulse) {
      Session session(place, pulse);
      auto others = place.client == Client::kernel ? scratch_folders_in(session.path()) : std::vector<std::string>();
      std::erase_if(others, [&](const std::string& other) { return contains(plan.siblings, other); });
      require_space_in(session.folder(), place, plan);
      session.folder().make_folder(name);
      try {
        if (plan.has_work_folder()) {
          session.folder().enter(name)->make_folder(work_folder);
        }
      } catch (const Error&) {
        session.folder().remove_folder(name);
        throw;
      }
      return others;
    });
  } catch (const Error& error) {
    if (error.code() == EACCES || error.code() == EPERM || error.code() == EROFS) {
      throw cannot_write(place, error);
    }
    throw;
  }
}

void lay_out(const Place& place, const ScratchPlan& plan, const workload::Files& files, const Observer& observer) {
  const std::string activity = fmt::format("laying out {} of test data", format_bytes(plan.file_size * plan.files));
  run_in(
      place,
      [&](Pulse& pulse) {
        Session session(place, pulse);
        session.begin(activity, nfs::grace_period);  // Opening a file waits for it to end.
        bool opened = false;
        const auto on_progress = [&](double done) {
          std::exchange(opened, true) ? pulse.advance(done) : session.begin(activity);
        };
        workload::lay_out(session.folder(), files, plan.file_size, plan.buffered, {.on_progress = on_progress},
                          plan.rate);
      },
      [&](const std::string& /*activity*/, double done) { observer.progress(activity, done); });
}

}  // namespace

void require_space(const Place& place, const ScratchPlan& plan, std::size_t hosts) {
  ScratchPlan all = plan;
  all.files *= static_cast<unsigned>(hosts);
  all.other_space *= hosts;
  run_isolated([&](Pulse& pulse) { require_space_in(Session(place, pulse).folder(), place, all); });
}

void with_scratch(const Place& place, const ScratchPlan& plan, const Observer& observer,
                  const std::function<void(const Scratch&)>& use) {
  Scratch scratch{.folder = plan.folder.value_or(scratch_prefix + random_name()),
                  .files = {.data_seed = random_number()}};
  for (unsigned index = 0; index < plan.files; ++index) {
    scratch.files.names.push_back(data_file_name(index));
  }
  if (place.client == Client::null) {
    return use(scratch);
  }
  remove_abandoned_scratch(place, observer);
  Ticket ticket({identify(place), scratch.folder, plan.files, plan.has_work_folder(), place.identity});
  bool made = false;
  try {
    const auto others = make_folder(place, plan, scratch.folder);
    made = true;
    if (!others.empty()) {
      observer.warn(fmt::format("Another run is using {}, or has left {} there. That is left alone.", place.text(),
                                join(others, ", ")));
    }
    if (plan.files > 0) {
      lay_out(place.inside(scratch.folder), plan, scratch.files, observer);
    }
    use(scratch);
  } catch (const Error& error) {
    if (made || is_fault_of_path(error)) {
      remove_scratch(place, ticket, observer);
    } else {
      ticket.discard();
    }
    throw;
  } catch (...) {
    remove_scratch(place, ticket, observer);
    throw;
  }
  remove_scratch(place, ticket, observer);
}

}  // namespace nfsordma::target
