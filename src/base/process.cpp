#include "base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma {
namespace {

constexpr int could_not_start = 127;  // As in a shell.

void redirect(const Streams& streams) {
  const Fd null = open_file("/dev/null", O_RDWR);
  int target = 0;
  for (const int source : {streams.input, streams.output, streams.errors}) {
    check(::dup2(source < 0 ? null.get() : source, target++), "redirect a stream");
  }
}

std::function<int()> executor(const std::vector<std::string>& arguments, const std::function<void()>& prepare) {
  const auto path = find_program(arguments.at(0));
  if (!path) {
    throw cannot_test(arguments[0] + " is not installed", {}, ENOENT);
  }
  return [path, prepare, arguments] {
    if (prepare) {
      prepare();
    }
    auto pointers = transformed(arguments, [](const std::string& each) { return const_cast<char*>(each.c_str()); });
    pointers.push_back(nullptr);
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));  // An ignored signal would stay ignored across exec.
    ::execv(path->c_str(), pointers.data());
    return could_not_start;
  };
}

void run_to_end(const std::vector<std::string>& arguments, Duration timeout, const Capture& output,
                const Capture& errors) {
  const auto status =
      Child(arguments, {.output = output.descriptor(), .errors = errors.descriptor()}).wait(Deadline(timeout));
  if (!status) {
    throw cannot_test(fmt::format("`{}` did not finish within {}", shell_command(arguments), format_duration(timeout)),
                      {}, ETIMEDOUT);
  }
  if (*status != 0) {
    const std::string text = errors.text();
    throw cannot_test(fmt::format("`{}` failed: {}", shell_command(arguments),
                                  text.empty() ? fmt::format("exit status {}", *status) : text));
  }
}

}  // namespace

Child::Child(const std::function<int()>& body, Streams streams) {
  const pid_t parent = ::getpid();
  id_ = check(::fork(), "start a process");
  if (id_ > 0) {
    return;
  }
  int status = could_not_start;
  try {
    die_with_parent();
    redirect(streams);
    // The parent may have died before die_with_parent. In a new process namespace its id reads as 0.
    if (::getppid() == parent || ::getppid() == 0) {
      status = body();
    }
  } catch (...) {
    // Nothing may unwind into the copy of the parent's stack.
  }
  ::_exit(status);
}

Child::Child(const std::vector<std::string>& arguments, Streams streams, const std::function<void()>& prepare)
    : Child(executor(arguments, prepare), streams) {}

Child::~Child() {
  // Time to finish its I/O and unmount: an NFSv4 server holds a killed client's files for a whole lease.
  for (const auto& [signal, patience] : {std::pair{SIGTERM, 1500ms}, {SIGKILL, 250ms}}) {
    if (reap() || is_killed_) {
      return;
    }
    ::kill(id_, signal);
    for (const Deadline deadline(patience); !reap() && !deadline.passed();) {
      std::this_thread::sleep_for(5ms);
    }
  }
}

void Child::kill() { is_killed_ = reap() || ::kill(id_, SIGKILL) == 0; }

void Child::send(int signal) {
  if (!reap()) {
    ::kill(id_, signal);
  }
}

bool Child::reap() {
  int status = 0;
  // waitpid fails if a program that has loaded us, such as fio, reaps children itself.
  if (!status_ && ::waitpid(id_, &status, WNOHANG) != 0) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_.has_value();
}

std::optional<int> Child::wait(const Deadline& deadline) {
  wait_until(deadline, [this] { return reap(); });
  return status_;
}

int Child::wait() {
  while (!reap()) {
    throw_if_interrupted();
    siginfo_t ended{};
    ::waitid(P_PID, static_cast<id_t>(id_), &ended, WEXITED | WNOWAIT);  // A signal ends it too.
  }
  return *status_;
}

void die_with_parent() { ::prctl(PR_SET_PDEATHSIG, SIGKILL); }

std::optional<std::string> find_program(const std::string& name) {
  const char* path = ::secure_getenv("PATH");
  const std::string directories = std::string(path == nullptr ? "" : path) + ":/usr/sbin:/usr/bin:/sbin:/bin";
  for (const std::string_view directory : split(directories, ':')) {
    std::string candidate = name.starts_with('/') ? name : fmt::format("{}/{}", directory, name);
    // A relative entry would let whoever can write to the current directory choose what root runs.
    if (directory.starts_with('/') && ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
  }
  return std::nullopt;
}

Capture::Capture() : file_(check(::memfd_create("output", MFD_CLOEXEC), "make a file in memory")) {}

std::string Capture::whole() const {
  check(::lseek(file_.get(), 0, SEEK_SET), "read a program's output");
  return read_to_end(file_, "a program's output");
}

std::string Capture::text() const {
  std::string all(16_KiB, '\0');
  all.resize(
      static_cast<std::size_t>(check(::pread(file_.get(), all.data(), all.size(), 0), "read a program's output")));
  std::vector<std::string> lines;
  for (const std::string_view line : split(all, '\n')) {
    if (!trim(line).empty()) {
      lines.emplace_back(trim(line));
    }
  }
  return join(lines, "; ");
}

std::string run_program(const std::vector<std::string>& arguments, Duration timeout) {
  const Capture output;
  run_to_end(arguments, timeout, output, output);
  return output.text();
}

std::string output_of(const std::vector<std::string>& arguments, Duration timeout) {
  const Capture output;
  run_to_end(arguments, timeout, output, Capture());
  return output.whole();
}

}  // namespace nfsordma
