#include "trial/scratch.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "base/text.h"
#include "nfs/status.h"
#include "trial/session.h"
#include "workload/run.h"

namespace nfsordma::trial {
namespace {

// Cleaning up must not keep the user waiting for a server that has died.
constexpr Duration cleanup_timeout = 15s;

Error cannot_write(const Place& place, const Error& cause) {
  const bool squashed = place.target && place.identity.uid == 0;
  const std::string message = fmt::format("user {}:{} cannot write to {}: {}", place.identity.uid, place.identity.gid,
                                          place.text(), errno_text(cause.code()));
  if (cause.code() == EROFS) {
    return cannot_test(message,
                       place.target ? "It is exported read-only, or is only a folder above the real export." : "");
  }
  return cannot_test(message,
                     std::string(squashed ? "Servers normally treat root as nobody. " : "") +
                         "Name a user who may write there with --user UID:GID, or a folder that this one may write to "
                         "with --scratch SUBDIR. Or change the folder's owner on the server.");
}

void require_space(engine::Folder& folder, const Place& place, const ScratchPlan& plan) {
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

void make_folder(const Place& place, const ScratchPlan& plan, const std::string& name) {
  try {
    run_isolated([&](Pulse& pulse) {
      Session session(place, pulse);
      session.folder().make_folder(name);
      try {
        require_space(*session.folder().enter(name), place, plan);
      } catch (const Error&) {
        session.folder().remove_folder(name);
        throw;
      }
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
  run_isolated(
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

// By name, never by listing: whatever someone else has put in the folder stays, and so does the folder.
void remove_contents(Session& session, const Scratch& scratch) {
  const auto inside = session.folder().enter(scratch.folder);
  for (const std::string& name : scratch.files.names) {
    session.begin("removing " + name);
    unless(ENOENT, [&] { inside->remove_file(name); });
  }
}

void remove_scratch(Place place, const Scratch& scratch, const Observer& observer) {
  const CleanupScope cleanup;
  place.timeout = std::min(place.timeout, cleanup_timeout);
  try {
    run_isolated([&](Pulse& pulse) {
      Session session(place, pulse);
      const auto remove_folder = [&] { session.folder().remove_folder(scratch.folder); };
      // NFS keeps a removed file as ".nfsXXXX" until a killed child has let go of it.
      if (unless(ENOENT, [&] { remove_contents(session, scratch); }) &&
          !wait_until(Deadline(2s), [&] { return unless(ENOTEMPTY, remove_folder); })) {
        remove_folder();
      }
    });
  } catch (const std::exception& error) {
    observer.warn(fmt::format("The scratch folder {} may remain ({}). It holds only test data, and can be deleted.",
                              place.inside(scratch.folder).text(), error.what()));
  }
}

// What fails here leaves the scratch folder too, and that is reported.
void remove_work_folder(Place scratch, const Observer& observer) {
  const CleanupScope cleanup;
  scratch.timeout = std::min(scratch.timeout, cleanup_timeout);
  try {
    run_isolated([&](Pulse& pulse) {
      Session session(scratch, pulse);
      const auto inside = session.folder().enter(work_folder);
      const auto is_gone = [&] {
        for (const std::string& name : list_folder(session.path() + "/" + work_folder)) {
          pulse.advance(0);
          unless(EBUSY, [&] { unless(ENOENT, [&] { inside->remove_file(name); }); });
        }
        return unless(ENOTEMPTY, [&] { session.folder().remove_folder(work_folder); });
      };
      wait_until(Deadline(2s), is_gone);
    });
  } catch (const std::exception& error) {
    observer.say(std::string("Could not remove the test's files: ") + error.what());
  }
}

}  // namespace

void with_work_folder(const Place& scratch, const Observer& observer, const std::function<void()>& use) {
  try {
    run_isolated([&](Pulse& pulse) { Session(scratch, pulse).folder().make_folder(work_folder); });
    use();
  } catch (...) {
    remove_work_folder(scratch, observer);
    throw;
  }
  remove_work_folder(scratch, observer);
}

void with_scratch(const Place& place, const ScratchPlan& plan, const Observer& observer,
                  const std::function<void(const Scratch&)>& use) {
  Scratch scratch{.folder = scratch_prefix + random_name(), .files = {.data_seed = random_number()}};
  for (unsigned index = 0; index < plan.files; ++index) {
    scratch.files.names.push_back(fmt::format("data.{}", index));
  }
  bool made = false;
  try {
    make_folder(place, plan, scratch.folder);
    made = true;
    if (place.client != Client::null && plan.files > 0) {
      lay_out(place.inside(scratch.folder), plan, scratch.files, observer);
    }
    use(scratch);
  } catch (...) {
    if (made || interrupting_signal() != 0) {
      remove_scratch(place, scratch, observer);
    }
    throw;
  }
  remove_scratch(place, scratch, observer);
}

}  // namespace nfsordma::trial
