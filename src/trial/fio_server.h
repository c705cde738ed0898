#pragma once

#include "base/private_directory.h"
#include "fiojob/job_file.h"
#include "fiojob/result.h"
#include "trial/trial.h"

// A trial that fio's server runs here, for fio's client on another host.
namespace nfsordma::trial {

// Whoever reaches fio's server can run any command as its user, so its socket lies beneath a directory that only root
// can enter. fio, which may run as someone else, gets in through a descriptor.
class FioSocket {
 public:
  // Where the socket of that name is, on any host.
  static std::string path_of(const std::string& name);

  explicit FioSocket(const std::string& name);

  // For a server that will run as that user.
  void renew_directory(const Identity& user);
  int directory() const { return inner_.get(); }

 private:
  PrivateDirectory outer_;
  std::string inner_path_;
  Fd inner_;
};

// What such a trial reports as its activity, about once a second. The names are sent between hosts: never reword one.
enum class FioState { listening, opening, running };
constexpr auto names(FioState /*unused*/) {
  return std::array{"waiting for fio's client", "opening fio's files", "running fio"};
}

// Waits that long for what fio's client found. It is called in the trial's child.
using AwaitResult = std::function<std::optional<fiojob::Result>(Duration)>;

// Mounts, starts the server, and holds the result against the counters. The server and all its jobs end with the trial.
TrialResult serve_fio_trial(const target::Target& target, const fiojob::JobGroup& group, FioSocket& socket,
                            const AwaitResult& await_result, const OnProgress& on_progress);

}  // namespace nfsordma::trial
