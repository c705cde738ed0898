#include "setup/apply.h"

#include "base/files.h"
#include "setup/exports.h"
#include "support/support.h"

namespace nfsordma::setup {
namespace {

class Apply : public testing::Test {
 protected:
  Plan making(const std::vector<std::string>& names) const {
    Plan plan;
    for (const std::string& name : names) {
      plan.changes.push_back({MakeFolder{folder_ / name}, name});
    }
    return plan;
  }

  std::vector<std::string> journalled_states() const {
    std::vector<std::string> states;
    for (const JournalledChange& each : decode<Entry>(parse_json(read_file(folder_ / "journal/1.json"))).changes) {
      states.push_back(name_of(each.state));
    }
    return states;
  }

  TemporaryFolder folder_;
  Journal journal_{folder_ / "journal"};
};

TEST_F(Apply, JournalsAsItGoes) {
  std::vector<std::string> midway;
  const Observer observer{
      .progress = [&](const std::string& /*reason*/, double /*done*/) { midway = journalled_states(); }};
  EXPECT_EQ(apply(making({"a", "a/b"}), {"setup"}, journal_, observer).id, 1U);
  EXPECT_THAT(midway, ElementsAre("done", "planned"));
  EXPECT_THAT(journalled_states(), ElementsAre("done", "done"));
  EXPECT_TRUE(is_folder(folder_ / "a/b"));
  EXPECT_EQ(journal_.next_id(), 2U);
}

TEST_F(Apply, AFailureTakesBackTheEarlierChanges) {
  EXPECT_THAT(error_of([&] { apply(making({"a", "a/b", "no/way"}), {}, journal_, {}); }), HasSubstr("No such file"));
  EXPECT_THAT(list_folder(folder_.path()), ElementsAre("journal"));
  EXPECT_THAT(list_folder(folder_ / "journal"), ElementsAre(".lock"));
}

TEST_F(Apply, WhatCannotBeTakenBackStaysInTheJournal) {
  std::string warning;
  const Observer observer{
      .progress = [&](const std::string& reason,
                      double /*done*/) { folder_.write(reason.ends_with("/a") ? "other" : "a/theirs", ""); },
      .warn = [&](const std::string& text) { warning = text; }};
  EXPECT_THAT(error_of([&] { apply(making({"a", "no/way"}), {}, journal_, observer); }), HasSubstr("No such file"));
  EXPECT_THAT(warning, HasSubstr("Directory not empty"));
  EXPECT_THAT(journalled_states(), ElementsAre("done", "reverted"));
}

TEST(Journal, AReleasedEntryOpensWhole) {
  for (const char* role : {"rxe", "server", "client"}) {
    const Json saved = parse_json(read_file(fixture_path(std::string("records/journal-1-") + role + ".json")));
    EXPECT_EQ(with_schema(encode(decode<Entry>(saved))), saved) << role;
  }
}

TEST(Exports, ClientsAreAnAddressOrANetwork) {
  EXPECT_EQ(parse_clients("192.0.2.0/24"), "192.0.2.0/24");
  EXPECT_EQ(parse_clients("[2001:DB8::]/64"), "2001:db8::/64");
  for (const char* text :
       {"", "*", "nas", "10.1", "010.0.0.1", "192.0.2.0/33", "192.0.2.0/", "192.0.2.1 *", "192.0.2.0/24(rw)"}) {
    EXPECT_THAT(error_of([&] { parse_clients(text); }), HasSubstr("exit 2")) << text;
  }
}

TEST(Exports, KnowsWhenAnExportAlreadyCoversTheClients) {
  for (const char* existing : {"*", "192.0.2.0/25", "192.0.0.0/16", "192.0.2.0/255.255.255.0"}) {
    EXPECT_TRUE(covers(existing, "192.0.2.0/25")) << existing;
  }
  for (const char* existing : {"192.0.2.0/26", "192.0.2.128/25", "192.0.2.1", "::/0", "*.example.org", "nas"}) {
    EXPECT_FALSE(covers(existing, "192.0.2.0/25")) << existing;
  }
  EXPECT_TRUE(may_be_outranked("@staff"));
  EXPECT_FALSE(may_be_outranked("nas"));
}

TEST(Exports, RootStaysSquashedAndOptionsStayOptions) {
  EXPECT_EQ(export_options(""), "rw,sync,root_squash,no_subtree_check");
  EXPECT_EQ(export_options("ro"), "rw,sync,root_squash,no_subtree_check,ro");
  EXPECT_THAT(error_of([] { export_options("ro) *(rw"); }), HasSubstr("exit 2"));
}

TEST(Exports, AnFsidIsStableAndFree) {
  const std::string usual = choose_fsid("/srv/a", {});
  EXPECT_EQ(choose_fsid("/srv/a", {{"/srv/b", "*", "fsid=1"}}), usual);
  EXPECT_NE(choose_fsid("/srv/a", {{"/srv/b", "*", "fsid=" + usual}}), usual);
  EXPECT_EQ(choose_fsid("/srv/a", {{"/srv/a", "192.0.2.9", "rw,fsid=5"}}), "5");
}

}  // namespace
}  // namespace nfsordma::setup
