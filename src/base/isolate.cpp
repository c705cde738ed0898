#include "base/isolate.h"

#include <csignal>
#include <cstring>
#include <deque>

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/process.h"

namespace nfsordma {
namespace {

constexpr Duration first_allowance = 20s;

int serve_parent(Channel parent, const std::function<Json(Heartbeat&)>& work) {
  // The terminal signals the whole group. The parent decides when we stop, and says so with SIGTERM.
  catch_interrupts();
  static_cast<void>(std::signal(SIGINT, SIG_IGN));
  try {
    Heartbeat heartbeat(parent);
    parent.send({{"result", work(heartbeat)}});
    return 0;
  } catch (const Error& error) {
    parent.send_error(error);
  } catch (const std::exception& error) {
    parent.send_error(as_error(error));
  }
  return 1;
}

Error child_died(Child& child, const std::string& activity) {
  const int signal = child.wait(Deadline(2s)).value_or(0) - 128;
  return cannot_test(fmt::format("the worker process died while {}{}", activity,
                                 signal > 0 ? fmt::format(" (signal {})", signal) : ""),
                     signal == SIGKILL ? "If memory ran out, `dmesg` says so." : "");
}

Error no_answer(const Deadline& deadline) {
  return {Exit::cannot_test, "no answer came within " + format_duration(deadline.allowed()), {}, ETIMEDOUT};
}

// Adds the next `count` outcomes.
void run_batch(std::size_t count, const std::function<Json(std::size_t)>& work, const Deadline& deadline,
               std::vector<ChildResult>& outcomes) {
  // Each child answers into a file in memory, so none waits for us, and none holds another's socket open.
  std::deque<std::pair<Capture, std::optional<Child>>> children(count);
  for (std::size_t index = 0; index < count; ++index) {
    auto& [answer, child] = children[index];
    const auto serve = [&] {
      return serve_parent(Channel(Fd(STDOUT_FILENO), "the main process"),
                          [&](Heartbeat& /*heartbeat*/) { return work(outcomes.size() + index); });
    };
    child.emplace(serve, Streams{.output = answer.descriptor()});
  }
  for (auto& [answer, child] : children) {
    const bool ended = child->wait(deadline).has_value();
    child->kill();
    try {
      if (!ended) {
        throw no_answer(deadline);
      }
      ::lseek(answer.descriptor(), 0, SEEK_SET);
      outcomes.push_back({Channel(Fd(::dup(answer.descriptor())), "a worker process").receive(deadline)["result"]});
    } catch (const Error& error) {
      outcomes.push_back({{}, error});
    }
  }
}

}  // namespace

void Heartbeat::begin(const std::string& activity, Duration allowed) {
  parent_.send({{"activity", activity}, {"allowed_ns", allowed.count()}});
}

void Heartbeat::advance(double fraction_done) { parent_.send({{"done", fraction_done}}); }

Json run_isolated_json(const std::function<Json(Heartbeat&)>& work, const OnProgress& on_progress) {
  auto ends = socket_pair();
  Channel channel(std::move(ends.first), "the worker process");
  Child child([&] { return serve_parent(Channel(std::move(ends.second), "the main process"), work); }, {});
  ends.second = Fd();

  std::string activity = "starting";
  for (Duration allowed = first_allowance; true;) {
    if (!channel.wait_for_input(Deadline(allowed))) {
      child.kill();
      child.wait(Deadline(250ms));
      throw Error(Exit::cannot_test, fmt::format("no progress for {} while {}", format_duration(allowed), activity), {},
                  ETIMEDOUT);
    }
    if (channel.has_ended()) {
      throw child_died(child, activity);
    }
    const Json message = channel.receive(Deadline(allowed));
    if (message.contains("result")) {
      child.wait(Deadline(2s));
      return message["result"];
    }
    activity = message.value("activity", activity);
    allowed = Duration(message.value("allowed_ns", allowed.count()));
    if (on_progress) {
      on_progress(activity, message.value("done", 0.0));
    }
  }
}

std::vector<ChildResult> run_together(std::size_t count, const std::function<Json(std::size_t)>& work,
                                      Duration timeout) {
  std::vector<ChildResult> outcomes;
  for (const Deadline deadline(timeout); outcomes.size() < count;) {
    if (!outcomes.empty() && deadline.passed()) {
      outcomes.resize(count, {{}, no_answer(deadline)});
    }
    run_batch(std::min(count - outcomes.size(), most_together), work, deadline, outcomes);
  }
  return outcomes;
}

}  // namespace nfsordma
