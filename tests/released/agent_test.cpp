#include "base/version.h"
#include "released/pins.h"
#include "trial/fio_server.h"

// The bytes that a released peer sends and expects. tests/lab/release_test.cpp pairs the real programs.
namespace nfsordma {
namespace {

// The greeting, and then the answers.
std::vector<Json> agent_answers(const std::string& requests) {
  const Ran ran = run({"sh", "-c", R"(printf '%s\n' "$1" | "$0" agent)", built_path("nfsordma"), requests});
  std::vector<Json> answers;
  for (const std::string_view line : split(trim(ran.out), '\n')) {
    answers.push_back(parse_json(line));
  }
  return answers;
}

TEST(Released, TheAgentAnswersInTheReleasedForms) {
  auto answers = agent_answers(R"({"facts":"127.0.0.1"}
{}
{"tree":true}
{"storage":"/","client":"127.0.0.1"}
{"vitals":{"netdev":"no-such-nic","rdma_device":""}})");
  ASSERT_EQ(answers.size(), 5U);
  EXPECT_EQ(answers[0].dump(), R"({"nfsordma":")" + version() + R"(","protocol":2})");
  EXPECT_EQ(answers[1]["netdev"], "lo");
  EXPECT_TRUE(answers[2]["paths"][0]["kind"].is_string());
  EXPECT_TRUE(answers[3].contains("storage"));
  // A released peer refuses null for these, even where the host has no such counter.
  for (const char* key : {"cpu_capacity_ns", "cpu_idle_ns", "disk_read_bytes", "fabric_errors", "link_drops"}) {
    EXPECT_TRUE(answers[4][key].is_number_unsigned()) << key;
  }
}

// A released peer replaces these first words with the host's name.
TEST(Released, TheAgentsErrorsBeginWithOnTheServer) {
  auto answers = agent_answers(R"({"no such request":1})");
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_THAT(answers[1]["error"]["message"].get<std::string>(), testing::StartsWith("on the server: nfsordma "));
  EXPECT_EQ(answers[1]["error"]["exit_status"], 3);
}

// A released peer reads the state of fio's server from these activities.
TEST(Released, TheStatesOfFioKeepTheirWords) {
  using enum trial::FioState;
  EXPECT_THAT((std::vector{name_of(listening), name_of(opening), name_of(running)}),
              ElementsAre("waiting for fio's client", "opening fio's files", "running fio"));
}

}  // namespace
}  // namespace nfsordma
