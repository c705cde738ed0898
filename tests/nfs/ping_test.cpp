#include "nfs/ping.h"

#include "nfs/scripted_server.h"
#include "nfs/status.h"
#include "support/support.h"

namespace nfsordma::nfs {
namespace {

std::vector<std::string> versions_of(const ScriptedServer::Habits& habits) {
  const ScriptedServer server(habits);
  return offered_versions({server.settings().endpoint()});
}

TEST(Ping, ListsOnlyTheVersionsThatTheServerHasShown) {
  EXPECT_THAT(versions_of({}), ElementsAre("3", "4.0", "4.1", "4.2"));
  EXPECT_THAT(versions_of({.compound_status = 10021}), ElementsAre("3"));
  EXPECT_THAT(versions_of({.refuses_host = true}), ElementsAre("3", "4"));
}

TEST(Ping, AnUnknownMinorVersionRulesOutNone) {
  EXPECT_TRUE(may_offer({"3", "4"}, "4.1"));
  EXPECT_TRUE(may_offer({"4.0"}, "4"));
  EXPECT_FALSE(may_offer({"4.0"}, "4.1"));
  EXPECT_FALSE(may_offer({"4"}, "3"));
  EXPECT_FALSE(may_offer({"3"}, "4"));
}

TEST(Ping, ABusyServerIsNotSaidToLackTheVersion) {
  const ScriptedServer server({.compound_status = status_delay});
  EXPECT_THAT(error_of([&] { identify_server({server.settings().endpoint()}); }), HasSubstr("10008"));
}

}  // namespace
}  // namespace nfsordma::nfs
