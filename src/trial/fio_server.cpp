#include "trial/fio_server.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include <fmt/format.h>

#include "base/enum.h"
#include "base/files.h"
#include "base/socket.h"
#include "host/facts.h"
#include "target/fault.h"
#include "trial/fio_run.h"
#include "trial/meter.h"

namespace nfsordma::trial {
namespace {

constexpr Duration server_start_timeout = 30s;

// The start is known to within this, which is the most that it can take from the total.
constexpr Duration start_resolution = 10ms;

std::string outer_directory(const std::string& name) { return "/run/nfsordma-fio-" + name_of_file(name); }

bool accepts_connections(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  return ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// It forks for each connection and each run, and leaves those behind when it is killed. As the first process of a
// namespace it takes them with it.
class FioServer : NonMovable {
 public:
  FioServer(const target::OpenTarget& opened, const fiojob::JobGroup& group, const FioSocket& socket) {
    const std::string path = fmt::format("/proc/self/fd/{}/socket", socket.directory());
    check(::fcntl(socket.directory(), F_SETFD, 0), "pass a directory to fio");
    check(::unshare(CLONE_NEWPID), "make a process namespace for fio");
    run_.emplace(std::vector{"--server=sock:" + path}, "", entering(opened, group));
    target::stop_acting();  // The socket may be out of the user's reach.
    if (!wait_until(Deadline(server_start_timeout), [&] { return has_ended() || accepts_connections(path); }) ||
        has_ended()) {
      throw cannot_test("fio's server did not start");
    }
  }
  ~FioServer() { run_->kill(); }

  bool has_ended() { return run_->wait(0s, Exit::failed).has_value(); }
  const FioRun& run() const { return *run_; }

 private:
  std::optional<FioRun> run_;
};

fiojob::Result await_fio(target::OpenTarget& opened, FioServer& server, const AwaitResult& await_result,
                         const std::function<void()>& on_start) {
  FioState state = FioState::listening;
  const std::uint64_t calls_before = opened.counters().value().all_operations().calls;
  for (Deadline next_word(0s); !server.has_ended();) {
    const FioState before = state;
    if (state != FioState::running) {
      const counters::MountCounters now = opened.counters().value();
      if (now.bytes_asked > 0 || server.run().engine_has_begun()) {
        state = FioState::running;
        on_start();
      } else if (now.all_operations().calls > calls_before) {
        state = FioState::opening;
      }
    }
    // A server that stops answering needs no deadline here: the mount is soft, and so fio fails.
    if (state != before || next_word.passed()) {
      opened.begin(name_of(state));
      next_word = Deadline(1s);
    }
    if (auto result = await_result(state == FioState::running ? 1s : start_resolution)) {
      return *result;
    }
  }
  throw check_failed("fio's server ended in mid-trial");
}

}  // namespace

std::string FioSocket::path_of(const std::string& name) { return outer_directory(name) + "/user/socket"; }

FioSocket::FioSocket(const std::string& name) : outer_(outer_directory(name)), inner_path_(parent_of(path_of(name))) {}

// Any process of that user may have taken a copy of the last descriptor, and the next server may run as root.
void FioSocket::renew_directory(const Identity& user) {
  std::error_code ignored;  // mkdir says what is wrong.
  std::filesystem::remove_all(inner_path_, ignored);
  check(::mkdir(inner_path_.c_str(), 0700), "make the directory", inner_path_);
  check(::chown(inner_path_.c_str(), user.uid, user.gid), "change the owner of", inner_path_);
  inner_ = open_file(inner_path_, O_PATH | O_DIRECTORY);
}

TrialResult serve_fio_trial(const target::Target& target, const fiojob::JobGroup& group, FioSocket& socket,
                            const AwaitResult& await_result, const OnProgress& on_progress) {
  socket.renew_directory(group.uses_our_engine() ? Identity::current() : target.identity);
  const counters::CounterSource counter_source =
      counters::counter_source_of(host::collect_facts(source_address_for(target.source.value().address)));
  const UsageReaders readers{[&] { return counters::read_usage(counter_source); }};
  return target::run_in(
      target,
      [&](Heartbeat& heartbeat) {
        target::OpenTarget opened(target, heartbeat);
        opened.begin("starting fio's server", server_start_timeout);
        FioServer server(opened, group, socket);
        Meter meter(opened, readers);
        meter.start();
        Clock::time_point start = Clock::now();
        const fiojob::Result result = await_fio(opened, server, await_result, [&] {
          meter.restart_client_usage();
          start = Clock::now();
        });
        meter.stop();
        const Duration window = Clock::now() - start;
        if (group.uses_our_engine()) {
          meter.replace_counters(server.run().engine_counters());
        }
        TrialResult outcome = meter.outcome(result, group.is_direct());
        if (outcome.client_usage) {
          outcome.client_usage->trim_idle_time(outcome.share_of(window));
        }
        return outcome;
      },
      on_progress);
}

}  // namespace nfsordma::trial
