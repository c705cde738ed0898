#include "accept/culprit.h"

#include <array>

#include "base/ranges.h"

namespace nfsordma::accept {
namespace {

// One pass over TCP proves little: the server may have stalled once, or its fault may come and go.
constexpr std::array turns{Transport::tcp, Transport::rdma, Transport::tcp, Transport::rdma, Transport::tcp};

struct Blame {
  std::optional<Culprit> culprit;
  std::string sentence;
};

// Nothing while RDMA is still the suspect.
std::optional<Blame> blame_after(const CheckResult& again, Transport transport) {
  if (transport == Transport::rdma) {
    if (again.status == Status::fail || again.status == Status::skipped) {
      return std::nullopt;
    }
    return Blame{
        .sentence =
            "It passed over TCP, and then over RDMA too. So the fault comes and goes, or needs the mount's own "
            "options, and RDMA may or may not be the cause."};
  }
  if (again.status == Status::skipped) {
    return Blame{.sentence = "It could not be tried over TCP. " + again.summary};
  }
  if (again.status == Status::fail) {
    return Blame{Culprit::server,
                 "It fails over TCP too, so the server, the client or the mount's options are at fault, not RDMA."};
  }
  if (again.status == Status::not_provoked && again.id == "shape.backchannel") {
    return Blame{.sentence = "Over TCP no delegation was recalled, so that does not tell which is at fault."};
  }
  return std::nullopt;
}

void add(CheckResult& result, const Blame& blame) {
  result.culprit = blame.culprit;
  result.summary += " " + blame.sentence;
}

}  // namespace

void find_culprits(std::vector<CheckResult>& results, const std::vector<Check>& checks, const RunOver& run_over) {
  std::vector<std::size_t> open;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].status == Status::fail && checks[index].run != paths_check().run) {
      open.push_back(index);
    }
  }
  for (const Transport transport : turns) {
    const std::vector<std::size_t> tried = std::exchange(open, {});
    const auto again = run_over(transformed(tried, [&](std::size_t index) { return checks[index]; }), transport);
    for (std::size_t at = 0; at < tried.size(); ++at) {
      if (const auto blame = blame_after(again[at], transport)) {
        add(results[tried[at]], *blame);
      } else {
        open.push_back(tried[at]);
      }
    }
  }
  for (const std::size_t index : open) {
    add(results[index], {Culprit::rdma, "Over TCP it passes, so RDMA is at fault."});
  }
}

}  // namespace nfsordma::accept
