#include "accept/culprit.h"

#include "base/ranges.h"

namespace nfsordma::accept {
namespace {

struct Turn {
  Transport transport;
  std::string version;
};

// One pass over TCP proves little: the server may have stalled once, or its fault may come and go. On NFS 4.2, Linux
// may read with READ_PLUS over TCP, but never over RDMA. So one turn is on 4.1, which meets the server's READ.
std::vector<Turn> turns_for(const std::string& version) {
  using enum Transport;
  return {{tcp, version}, {rdma, version}, {tcp, version == "4.2" ? "4.1" : version}, {rdma, version}, {tcp, version}};
}

// A failed check, while RDMA is the suspect.
struct Suspect {
  CheckResult* result;
  Check check;
  bool has_failed_again = false;
  bool is_settled = false;

  void settle(const std::string& sentence, std::optional<Culprit> culprit = {}) {
    result->summary += " " + sentence;
    result->culprit = culprit;
    is_settled = true;
  }
};

void judge_over_rdma(Suspect& suspect, const CheckResult& again) {
  if (again.status == Status::fail) {
    suspect.has_failed_again = true;
  } else if (again.status != Status::skipped) {
    suspect.settle(
        "It passed over TCP, and then over RDMA too. So the fault comes and goes, or needs the mount's own options, "
        "and RDMA may or may not be the cause.");
  } else if (!suspect.has_failed_again) {
    suspect.settle("Over TCP it passed once, but it could not be tried again over RDMA. " + again.summary);
  }
}

void judge_over_tcp(Suspect& suspect, const CheckResult& again) {
  if (again.status == Status::skipped) {
    suspect.settle("It could not be tried over TCP. " + again.summary);
  } else if (again.status == Status::fail && again.has_timed_out != suspect.result->has_timed_out) {
    suspect.settle("Over TCP it fails in another way, so there may be two faults. " + again.summary);
  } else if (again.status == Status::fail) {
    suspect.settle("It fails over TCP too, so the server, the client or the mount's options are at fault, not RDMA.",
                   Culprit::server);
  } else if (again.status == Status::not_provoked && again.id == "shape.backchannel") {
    suspect.settle("Over TCP no delegation was recalled, so that does not tell which is at fault.");
  } else if (suspect.result->has_timed_out) {
    // A hang is not repeated. On Linux 6.1, each further call on that connection can hold one more nfsd thread.
    suspect.settle("Over TCP it passes, so RDMA is at fault, unless the server had stalled only for that while.",
                   Culprit::rdma);
  }
}

}  // namespace

void find_culprits(std::vector<CheckResult>& results, const std::vector<Check>& checks, const std::string& version,
                   const RunOver& run_over) {
  std::vector<Suspect> suspects;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].status == Status::fail && checks[index].run != paths_check().run) {
      suspects.push_back({&results[index], checks[index]});
    }
  }
  for (const Turn& turn : turns_for(version)) {
    const auto again =
        run_over(transformed(suspects, [](const Suspect& each) { return each.check; }), turn.transport, turn.version);
    for (std::size_t index = 0; index < suspects.size(); ++index) {
      (turn.transport == Transport::rdma ? judge_over_rdma : judge_over_tcp)(suspects[index], again[index]);
    }
    std::erase_if(suspects, [](const Suspect& each) { return each.is_settled; });
  }
  for (Suspect& suspect : suspects) {
    suspect.settle("Over TCP it passes, so RDMA is at fault.", Culprit::rdma);
  }
}

}  // namespace nfsordma::accept
