#include "remote/ssh.h"

#include <sys/utsname.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::remote {
namespace {

constexpr Duration least_patience = 20s;
constexpr Duration prompt_timeout = 120s;
constexpr int command_not_found = 127;
constexpr int ssh_has_failed = 255;

// Takes a size and the program's arguments, and reads the program from its input. The file loses its name while it is
// still empty, so nothing is left however this ends. One line with no backslash, which csh and fish pass on too.
constexpr const char* receiver =
    R"sh(size=$1; shift; file=/proc/self/fd/4; echo "nfsordma-host: $(uname -sm)"; )sh"
    R"sh(for place in "$XDG_RUNTIME_DIR" /run /dev/shm /tmp /var/tmp "$HOME"; do )sh"
    R"sh([ -d "$place" ] && name=$(mktemp "$place/nfsordma.XXXXXX" 2>/dev/null) || continue; )sh"
    R"sh(exec 4<"$name"; rm -f "$name"; )sh"
    R"sh(chmod 700 $file && [ -x $file ] && head -c $size /dev/zero 2>/dev/null >$file || continue; )sh"
    R"sh(echo nfsordma-ready; head -c $size >$file && [ $(wc -c <$file) = $size ] || )sh"
    R"sh({ echo it arrived incomplete >&2; exit 1; }; )sh"
    R"sh(release=$($file --version) && echo nfsordma-started $release && exec $file "$@"; exit 1; )sh"
    R"sh(done)sh";

// An exit status of 0 alone proves nothing: a forced command or a login's banner ends so too.
constexpr const char* announcer =
    R"sh(release=$("$0" --version) && echo nfsordma-started $release && exec "$0" "$@")sh";

bool may_prompt() { return ::isatty(STDIN_FILENO) != 0; }

// csh has no exit status of its own for this, and the loader takes the same one for a missing library.
bool lacks_program(Ssh& ssh) {
  const auto status = ssh.wait(2s);
  const std::string said = ssh.errors().text();
  return status == command_not_found ? !mentions(said, {"shared libraries"})
                                     : status == 1 && mentions(said, {": Command not found."});
}

Error ssh_failure(const SshTarget& target, Ssh& ssh) {
  const bool has_no_login = ssh.wait(2s) == ssh_has_failed;
  const std::string output = ssh.errors().text();
  // A cloud image's root login, and an account with no shell, explain themselves on standard output.
  const std::string said = printable(trim(ssh.channel().skipped()).substr(0, 200));
  const std::string silence = "ssh ended without running it, as it does for a key with a forced command" +
                              (said.empty() ? "" : fmt::format(". The login's last words were: {}", said));
  const std::string message =
      fmt::format("cannot run nfsordma on {} through ssh: {}", target.destination, output.empty() ? silence : output);
  const std::string fix =
      "This must work first: " + (has_no_login || output.empty()
                                      ? shell_command({"ssh", target.destination, "uname"})
                                      : shell_command({"ssh", target.destination, target.program, "--version"}));
  if (!mentions(output, {"Could not resolve hostname"})) {
    return cannot_test(message, fix);
  }
  if (target.may_be_file) {
    return bad_input(fmt::format("there is no file '{}', and ssh knows no host of that name", target.destination),
                     "--hosts takes HOST,HOST,... or a file that lists them.");
  }
  return bad_input(message, fix);
}

std::string own_system() {
  utsname own{};
  check(::uname(&own), "read this host's architecture");
  return fmt::format("{} {}", own.sysname, own.machine);
}

std::unique_ptr<Ssh> send_own_copy(const SshTarget& target, const std::vector<std::string>& arguments,
                                   const std::function<bool(Ssh&)>& has_started) {
  const auto because = [&](const std::string& cause, const std::string& fix) {
    return cannot_test(fmt::format("{} has no nfsordma, and {}", target.destination, cause), fix);
  };
  const std::string program = read_file(target.own_copy.value());
  std::vector<std::string> command{"sh", "-c", receiver, "sh", std::to_string(program.size())};
  append(command, arguments);
  auto ssh = std::make_unique<Ssh>(target, command);

  const auto system = ssh->channel().await_line("nfsordma-host: ", ssh->deadline_to_begin());
  if (!system) {
    throw ssh_failure(target, *ssh);
  }
  if (*system != own_system()) {
    throw because(fmt::format("this one cannot run there: it is for {}, and that host is {}", own_system(), *system),
                  system->starts_with("Linux") ? "Build nfsordma on that host."
                                               : "nfsordma needs Linux. doctor and compare work without --ssh too.");
  }
  if (!ssh->channel().await_line("nfsordma-ready", ssh->deadline_to_begin())) {
    throw because(
        "no place to run a copy from",
        fmt::format("One of $XDG_RUNTIME_DIR, /run, /dev/shm, /tmp, /var/tmp and $HOME there must be writable, "
                    "have {} free, and not be mounted noexec. Or install nfsordma there.",
                    format_bytes(program.size())));
  }
  if (!unless(EPIPE, [&] { ssh->channel().send_bytes(program); }) || !has_started(*ssh)) {
    if (ssh->wait(2s) == ssh_has_failed) {
      throw ssh_failure(target, *ssh);
    }
    throw because("the copy that was sent does not start: " + ssh->errors().text(),
                  "It needs glibc 2.28 or later. Where SELinux or fapolicyd forbids it, install nfsordma there.");
  }
  target.on_sent(target.destination);
  return ssh;
}

// The program follows the words of `command`.
std::unique_ptr<Ssh> start(const SshTarget& target, std::vector<std::string> command,
                           const std::vector<std::string>& arguments, const std::function<bool(Ssh&)>& has_started) {
  command.push_back(target.program);
  append(command, arguments);
  auto ssh = std::make_unique<Ssh>(target, command);
  if (has_started(*ssh)) {
    return ssh;
  }
  if (!lacks_program(*ssh)) {
    throw ssh_failure(target, *ssh);
  }
  if (mentions(target.program, {"/"})) {
    throw cannot_test(fmt::format("{} has no program {}", target.destination, target.program),
                      "Correct --agent-path. Without it, the portable build sends itself.");
  }
  if (!target.own_copy) {
    throw cannot_test(
        fmt::format("{} has no '{}' on its PATH", target.destination, target.program),
        "Install nfsordma there, or say where it is with --agent-path. Without --agent-path, the portable "
        "build sends itself.");
  }
  ssh.reset();
  return send_own_copy(target, arguments, has_started);
}

}  // namespace

void require_destination(const std::string& destination) {
  if (destination.empty() || destination.starts_with('-') || words(destination).size() != 1) {
    throw bad_input(fmt::format("'{}' is not an ssh destination", destination), "Write --ssh HOST or --ssh USER@HOST.");
  }
}

std::vector<std::string> ssh_command(const SshTarget& target, const std::vector<std::string>& far_command) {
  require_destination(target.destination);
  std::vector<std::string> command{"ssh", "-T", "-o", fmt::format("ConnectTimeout={}", target.connect_timeout / 1s)};
  if (!may_prompt()) {
    command.insert(command.end(), {"-o", "BatchMode=yes"});
  }
  append(command, target.options);
  command.insert(command.end(), {"--", target.destination, shell_command(far_command)});
  return command;
}

Ssh::Ssh(const SshTarget& target, const std::vector<std::string>& far_command)
    : patience_(std::max(may_prompt() ? prompt_timeout : least_patience, target.connect_timeout)) {
  auto [ours, theirs] = socket_pair();
  child_.emplace(ssh_command(target, far_command), Streams{theirs.get(), theirs.get(), errors_.descriptor()});
  channel_.emplace(std::move(ours), "nfsordma on " + target.destination);
}

Ssh::~Ssh() {
  channel_.reset();
  try {
    wait(2s);
  } catch (const std::exception&) {
    // Interrupted: the child's own destructor ends it.
  }
}

std::unique_ptr<Ssh> start_agent(const SshTarget& target, const std::function<bool(Ssh&)>& has_greeted) {
  return start(target, {}, {"agent"}, has_greeted);
}

StartedCommand start_command(const SshTarget& target, const std::vector<std::string>& arguments) {
  std::optional<std::string> release;
  auto started = start(target, {"sh", "-c", announcer}, arguments, [&](Ssh& ssh) {
    ssh.channel().close_output();
    release = ssh.channel().await_line("nfsordma-started", ssh.deadline_to_begin());
    return release.has_value();
  });
  return {std::move(started), std::string(trim(release.value()))};
}

}  // namespace nfsordma::remote
