#include "support/manual.h"

#include <regex>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/command.h"
#include "support/support.h"

// tests/lab/manual_test.cpp runs the commands.
namespace nfsordma::cli {
namespace {

TEST(Manual, ShowsOnlyCommandsAndOptionsThatExist) {
  const std::vector<Command> commands = all_commands();
  std::size_t shown = 0;
  for (const std::string& page : manual_pages()) {
    for (const std::string& line : code_in(page)) {
      const auto typed = words(split_once(line, '#').first);
      const auto program = std::find(typed.begin(), typed.end(), "nfsordma");
      if (typed.end() - program < 2) {
        continue;
      }
      const Command* command = first_of(commands, [&](const Command& each) { return each.name == program[1]; });
      ASSERT_NE(command, nullptr) << page << ": " << line;
      for (const std::string_view word : std::span(program, std::find(program, typed.end(), "--"))) {
        const auto is_it = [&](const Option& option) { return option.name == word.substr(2); };
        EXPECT_TRUE(!word.starts_with("--") || any_of(command->options, is_it)) << page << ": " << line;
      }
      ++shown;
    }
  }
  EXPECT_GT(shown, 30U);
}

TEST(Manual, EveryLinkLeadsSomewhereAndEveryPageIsListed) {
  const std::regex link(R"(\]\(([^)#]*)#?([^)]*)\))");
  for (const std::string& page : manual_pages()) {
    const std::string text = read_file(source_path(page));
    for (std::sregex_iterator each(text.begin(), text.end(), link); each != std::sregex_iterator(); ++each) {
      const std::string path =
          each->str(1).empty() ? source_path(page) : parent_of(source_path(page)) + "/" + each->str(1);
      ASSERT_TRUE(path_exists(path)) << page << ": " << each->str();
      if (!each->str(2).empty()) {
        const std::regex heading("# " + replace_all(each->str(2), "-", "[ ,-]+") + "\n", std::regex::icase);
        EXPECT_TRUE(std::regex_search(read_file(path), heading)) << page << ": " << each->str();
      }
    }
    EXPECT_TRUE(page == "README.md" || mentions(read_file(source_path("README.md")), {"(" + page + ")"})) << page;
  }
}

TEST(Manual, TheReadmeNamesEveryBuildPackage) {
  const std::string list = read_file(source_path("scripts/packages"));
  std::vector<std::string> packages;
  for (const std::string_view line : split(list, '\n')) {
    if (line.starts_with("build ")) {
      packages.emplace_back(words(line).at(1));
    }
  }
  EXPECT_THAT(read_file(source_path("README.md")), HasSubstr("`" + join(packages, " ") + "`"));
}

}  // namespace
}  // namespace nfsordma::cli
