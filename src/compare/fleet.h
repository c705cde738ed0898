#pragma once

#include <deque>

#include "base/json.h"
#include "base/private_directory.h"
#include "compare/plan.h"
#include "remote/agent_client.h"
#include "trial/fio_server.h"

namespace nfsordma::compare {

// The agents on the hosts of --hosts, each with a socket here that ssh forwards to its fio. Errors name their host.
class Fleet : NonMovable {
 public:
  struct Member {
    std::string name;
    std::string socket;
    std::string far_socket;  // The name of its FioSocket.
    std::optional<remote::AgentClient> agent;
    remote::Introduction introduction;
    std::vector<host::TreeEntry> tree;
    std::string scratch;
    bool has_files = false;

    // Since it was last asked.
    std::optional<Json> answer;
    std::string activity;
    std::optional<trial::FioState> fio_state;
    double done = 0;
    std::optional<Clock::time_point> began_work;
    Clock::time_point last_heard;
  };

  // Throws unless they are different machines, and all have this host's release of fio.
  Fleet(const Request& request, const Observer& observer);

  std::deque<Member>& members() { return members_; }
  const std::deque<Member>& members() const { return members_; }
  const std::string& directory() const { return directory_.path(); }

  static void ask(Member& member, const Json& request);
  // Of a trial that failed there. The host adds what it then finds, and that is thrown.
  [[noreturn]] void investigate(Member& member, const Error& error);

  // Takes in what the first `count` send within that time.
  void listen(std::size_t count, Duration time);
  void listen_until(std::size_t count, const std::function<bool(const Member&)>& is_done,
                    const OnProgress& on_progress);
  // Throws if it has been silent for too long.
  void require_word(const Member& member) const;
  // Until each has answered.
  void gather(std::size_t count, const OnProgress& on_progress);

  // Waits while they remove their files, and warns of those that may not have.
  void dismiss(const std::string& scratch_parent);

 private:
  void meet(const remote::SshTarget& host, const std::string& server);
  void hear(Member& member);

  const Observer& observer_;
  Duration longest_silence_;
  std::string fio_version_;
  PrivateDirectory outer_;
  PrivateDirectory directory_;  // fio's client may be given this one.
  std::deque<Member> members_;
};

}  // namespace nfsordma::compare
