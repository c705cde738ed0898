#include "setup/undo.h"

#include "base/files.h"
#include "setup/apply.h"
#include "setup/planner.h"
#include "setup/status.h"
#include "support/support.h"

namespace nfsordma::setup {
namespace {

class Undoing : public testing::Test {
 protected:
  Situation now() const { return {{}, journal_.entries()}; }

  std::optional<unsigned> set_up(const std::map<std::string, std::string>& files) {
    const Situation situation = now();
    Planner planner(situation);
    for (const auto& [name, content] : files) {
      planner.ensure_file(etc_ / name, content, "");
    }
    return apply(planner.finish(""), {}, journal_, {});
  }

  UndoPlan take_back(std::optional<unsigned> id = {}) {
    UndoPlan plan = plan_undo(now(), id);
    undo(plan, journal_, {});
    return plan;
  }

  std::string everything() const {
    return run({"sh", "-c", "cd $0; find . -mindepth 1 | sort | xargs; find . -type f | sort | xargs cat", etc_.path()})
        .out;
  }

  TemporaryDirectory etc_;
  TemporaryDirectory state_;
  Journal journal_{state_.path()};
};

TEST_F(Undoing, WhatTwoSetupsShareGoesWithTheLast) {
  EXPECT_EQ(set_up({{"d/both", "x\n"}, {"d/one", "1\n"}}), 1U);
  EXPECT_EQ(set_up({{"d/both", "x\n"}, {"d/one", "1\n"}}), std::nullopt);
  EXPECT_EQ(set_up({{"d/both", "x\n"}, {"d/two", "2\n"}}), 2U);
  take_back(1);
  EXPECT_EQ(everything(), "./d ./d/both ./d/two\nx\n2\n");
  take_back(2);
  EXPECT_EQ(everything(), "\n");
  EXPECT_THAT(journal_.entries(), IsEmpty());
  EXPECT_THAT(error_of([&] { take_back(2); }), HasSubstr("exit 2"));
}

TEST_F(Undoing, TheNewestSetupThatRemainsDecidesWhatAFileHolds) {
  for (const char* content : {"1\n", "2\n", "3\n"}) {
    set_up({{"f", content}});
  }
  EXPECT_FALSE(read_status(now()).front().has_drifted());
  take_back(2);
  EXPECT_EQ(everything(), "./f\n3\n");
  take_back(3);
  EXPECT_EQ(everything(), "./f\n1\n");
  set_up({{"f", "4\n"}});
  take_back();
  EXPECT_EQ(everything(), "\n");
}

TEST_F(Undoing, WhatSomeoneElseChangedIsReportedAndLeft) {
  set_up({{"d/edited", "ours\n"}, {"d/plain", "ours\n"}, {"e/plain", "ours\n"}});
  etc_.write("d/edited", "theirs\n");
  etc_.write("e/added", "theirs\n");
  EXPECT_TRUE(read_status(now()).front().has_drifted());
  EXPECT_TRUE(take_back().has(Fate::changed));
  EXPECT_EQ(everything(), "./d ./d/edited ./e ./e/added\ntheirs\ntheirs\n");

  etc_.write("d/edited", "ours\n");
  EXPECT_FALSE(take_back().has(Fate::changed));
  EXPECT_EQ(everything(), "./e ./e/added\ntheirs\n");
  EXPECT_THAT(journal_.entries(), IsEmpty());
}

TEST_F(Undoing, ARunThatWasCutOffIsFinishedByTheNextOrTakenBack) {
  const auto cut_off = [&] {
    set_up({{"d/a", "a\n"}, {"d/b", "b\n"}});
    Entry entry = journal_.entries().back();
    entry.changes.back().state = StepState::started;
    journal_.save(entry);
    ASSERT_EQ(std::rename((etc_ / "d/b").c_str(), (etc_ / "d/.nfsordma-draft-0").c_str()), 0);
  };
  cut_off();
  EXPECT_TRUE(read_status(now()).front().has_drifted());
  take_back();
  EXPECT_EQ(everything(), "\n");

  cut_off();
  EXPECT_EQ(set_up({{"d/a", "a\n"}, {"d/b", "b\n"}}), 2U);
  EXPECT_EQ(journal_.entries().size(), 1U);
  EXPECT_EQ(everything(), "./d ./d/a ./d/b\na\nb\n");
  take_back();
  EXPECT_EQ(everything(), "\n");
}

TEST(WriteFile, ItsDiffAndItsCommandBothDoWhatItDoes) {
  const TemporaryDirectory directory;
  const WriteFile step{directory.write("f", "same\nold\n"), "same\n'$new' %s\\n\nmore\n", "same\nold\n"};
  EXPECT_THAT(step.diff(), testing::EndsWith("@@ -1,2 +1,3 @@\n same\n-old\n+'$new' %s\\n\n+more\n"));
  ASSERT_TRUE(succeeded(run({"sh", "-c", step.command()})));
  EXPECT_EQ(read_file(step.path), step.content);
}

}  // namespace
}  // namespace nfsordma::setup
