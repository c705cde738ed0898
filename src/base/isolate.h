#pragma once

#include <functional>
#include <string>

#include "base/channel.h"
#include "base/json.h"
#include "base/progress.h"

namespace nfsordma {

// How isolated work tells its parent that it is still getting somewhere.
class Heartbeat {
 public:
  explicit Heartbeat(Channel& parent) : parent_(parent) {}

  // Names what comes next ("mounting x:/y"). The parent gives up if neither function is called again in `allowed`.
  void begin(const std::string& activity, Duration allowed);
  void advance(double fraction_done);

 private:
  Channel& parent_;
};

Json run_isolated_json(const std::function<Json(Heartbeat&)>& work, const OnProgress& on_progress);

struct ChildResult {
  Json result;
  std::optional<Error> error;  // Its code is ETIMEDOUT if the time ran out.
};

inline constexpr std::size_t most_together = 64;

// Runs work(0) to work(count - 1), each in a child, and `most_together` side by side. For questions that leave nothing
// to clean up: a child that is not done in time is killed.
std::vector<ChildResult> run_together(std::size_t count, const std::function<Json(std::size_t)>& work,
                                      Duration timeout);

// Runs `work` in a child process and returns its result, or throws its error. A call that never comes back from the
// kernel or a library then costs a child, not the whole run, and namespaces that the work enters end with it.
template <class Work>
auto run_isolated(const Work& work, const OnProgress& on_progress = {}) {
  using Result = std::invoke_result_t<Work, Heartbeat&>;
  if constexpr (std::is_void_v<Result>) {
    const auto without_result = [&](Heartbeat& heartbeat) {
      work(heartbeat);
      return Json();
    };
    run_isolated_json(without_result, on_progress);
  } else {
    return decode<Result>(
        run_isolated_json([&](Heartbeat& heartbeat) { return encode(work(heartbeat)); }, on_progress));
  }
}

}  // namespace nfsordma
