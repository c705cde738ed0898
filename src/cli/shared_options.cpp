#include "cli/shared_options.h"

#include "base/ranges.h"
#include "remote/host_list.h"

namespace nfsordma::cli {

Option hosts_option(const std::string& purpose) {
  return {"hosts", "HOST,...", purpose + ", through your own ssh; or a file that lists them"};
}

std::vector<remote::SshTarget> read_hosts(const Arguments& arguments, Duration connect_timeout) {
  const auto list = arguments.text("hosts");
  if (!list) {
    return {};
  }
  const std::string program = arguments.text("agent-path").value_or(remote::SshTarget().program);
  return transformed(remote::read_host_list(*list), [&](const std::string& name) {
    return remote::SshTarget{name, program, connect_timeout};
  });
}

Option agent_path_option() { return {"agent-path", "PATH", "where nfsordma is on other hosts, if not on their PATH"}; }

std::vector<Option> ssh_options() {
  return {{"ssh", "[USER@]HOST", "start the server's half there, through your own ssh"}, agent_path_option()};
}

std::optional<remote::SshTarget> read_ssh(const Arguments& arguments) {
  const auto destination = arguments.text("ssh");
  if (!destination) {
    if (!arguments.has("hosts")) {
      arguments.refuse({"agent-path"}, "a run without --ssh");
    }
    return std::nullopt;
  }
  remote::SshTarget target{*destination};
  target.program = arguments.text("agent-path").value_or(target.program);
  remote::ssh_command(target, false);  // Refuses a bad destination before anything else is done.
  return target;
}

std::vector<Option> target_options() {
  return {{"user", "UID[:GID]", "do the I/O as this user (default: yourself; servers usually treat root as nobody)"},
          {"scratch", "SUBDIR", "make the scratch directory inside this existing subdirectory"},
          {"timeout", "TIME", "give up when the storage is silent this long (default: 60s)"}};
}

target::Target read_target(const Arguments& arguments) {
  target::Target target;
  if (const auto user = arguments.text("user")) {
    target.identity = Identity::parse(*user);
  }
  target.subdirectory = target::parse_subdirectory(arguments.text("scratch").value_or(""));
  target.timeout = arguments.duration("timeout", 1s).value_or(target.timeout);
  return target;
}

Cpus read_cpus(const Arguments& arguments, const std::string& option) {
  const auto text = arguments.text(option);
  const auto cpus = text ? parse_cpu_list(*text) : Cpus();
  if (!cpus) {
    throw bad_input("--" + option + " takes a list of CPUs such as 2,4-7, not '" + *text + "'");
  }
  return *cpus;
}

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace nfsordma::cli
