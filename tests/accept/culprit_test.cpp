#include "accept/culprit.h"

#include <map>

#include "base/ranges.h"
#include "support/support.h"

namespace nfsordma::accept {
namespace {

using enum Status;

// How a check that has failed on NFS 4.2 ends in its further runs.
struct Runs {
  std::deque<Status> tcp{pass, pass};
  std::deque<Status> rdma{fail, fail};
  Status tcp_on_4_1 = pass;
  bool tcp_times_out = false;

  CheckResult next(Transport transport, const std::string& version) {
    if (version == "4.1") {
      return {tcp_on_4_1};
    }
    std::deque<Status>& left = transport == Transport::tcp ? tcp : rdma;
    const Status status = left.at(0);
    left.pop_front();
    return {.status = status, .has_timed_out = tcp_times_out};
  }
};

// Who is at fault in each, or "".
std::vector<std::string> culprits_of(std::map<std::string, Runs> runs) {
  const auto checks = transformed(runs, [](const auto& each) { return Check{each.first.c_str()}; });
  std::vector<CheckResult> results(checks.size(), {fail});
  find_culprits(results, checks, "4.2", [&](const auto& failed, Transport transport, const std::string& version) {
    return transformed(failed, [&](const Check& check) {
      CheckResult result = runs.at(check.id).next(transport, version);
      result.id = check.id;
      return result;
    });
  });
  return transformed(results, [](const CheckResult& each) { return each.culprit ? name_of(*each.culprit) : ""; });
}

TEST(AcceptCulprit, IsRdmaOnlyIfItFailsAgainWhileTcpKeepsPassing) {
  EXPECT_THAT(culprits_of({{"a", {}},
                           {"b", {.rdma = {fail, pass}}},
                           {"c", {.tcp = {not_provoked, not_provoked}, .rdma = {fail, skipped}}},
                           {"d", {.rdma = {skipped}}},
                           {"e", {.tcp = {pass, skipped}}},
                           {"shape.backchannel", {.tcp = {not_provoked}}}}),
              ElementsAre("rdma", "", "rdma", "", "", ""));
}

TEST(AcceptCulprit, AHangIsNotRepeatedOverRdma) {
  std::vector<CheckResult> results{{.status = fail, .has_timed_out = true}};
  std::vector<Transport> runs;
  find_culprits(results, {{"a"}}, "4.1", [&](const auto& failed, Transport transport, const std::string&) {
    runs.insert(runs.end(), failed.size(), transport);
    return std::vector(failed.size(), passed(""));
  });
  EXPECT_EQ(results[0].culprit, Culprit::rdma);
  EXPECT_THAT(runs, ElementsAre(Transport::tcp));
}

TEST(AcceptCulprit, IsTheServerIfTcpEverFailsInTheSameWay) {
  EXPECT_THAT(culprits_of({{"a", {.tcp = {fail}}},
                           {"b", {.tcp = {pass, fail}}},
                           {"c", {.tcp_on_4_1 = fail}},
                           {"d", {.tcp = {fail}, .tcp_times_out = true}}}),
              ElementsAre("server", "server", "server", ""));
}

}  // namespace
}  // namespace nfsordma::accept
