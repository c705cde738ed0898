#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "support/manual.h"
#include "support/support.h"

namespace nfsordma::cli {
namespace {

std::string completions_after(std::vector<std::string> typed) {
  typed.insert(
      typed.begin(),
      {"bash", "-c",
       R"(source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _nfsordma "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}")",
       source_path("src/packaging/completion.bash"), built_path("nfsordma")});
  return std::string(trim(run(typed).out));
}

TEST(Completion, OffersCommandsOptionsAndValues) {
  EXPECT_EQ(completions_after({"c"}), "compare crosscheck");
  EXPECT_EQ(completions_after({"compare", "--min"}), "--min-ratio --min-throughput --min-iops");
  EXPECT_EQ(completions_after({"compare", "--dry-run", "--ho"}), "--hosts");
  EXPECT_EQ(completions_after({"report", "--format", "j"}), "junit");
  EXPECT_EQ(completions_after({"setup", "s"}), "siw server status");
  EXPECT_EQ(completions_after({"setup", "rxe", "lo"}), "lo");
  EXPECT_EQ(completions_after({"compare", "--out", ""}), "");
}

TEST(Install, GivesAProgramThatFindsItsEngineAndAManualOfEveryOption) {
  const TemporaryDirectory prefix;
  ASSERT_TRUE(succeeded(run({"cmake", "--install", built_path(""), "--prefix", prefix.path()})));
  EXPECT_THAT(run({prefix / "bin/nfsordma", "engine-path"}).out, testing::StartsWith(prefix / "lib"));
  const std::string page = prefix / "share/man/man8/nfsordma.8.gz";
  EXPECT_EQ(run({"mandoc", "-T", "lint", "-W", "error", page}).status, 0);
  const std::string text = run({"mandoc", "-T", "html", page}).out;
  for (const Command& command : all_commands()) {
    for (const Option& option : command.options) {
      EXPECT_THAT(text, HasSubstr("--" + option.name));
    }
  }
}

TEST(Install, GivesEveryFileThatItsDocsLinkTo) {
  const TemporaryDirectory prefix;
  ASSERT_TRUE(succeeded(run({"cmake", "--install", built_path(""), "--prefix", prefix.path()})));
  for (const std::string& page : manual_pages()) {
    const std::filesystem::path file = prefix / ("share/doc/nfsordma/" + page);
    const std::string text = read_file(file);
    for (std::size_t at = text.find("]("); at != std::string::npos; at = text.find("](", at + 1)) {
      const std::string target = text.substr(at + 2, text.find_first_of("#)", at) - at - 2);
      EXPECT_TRUE(target.starts_with("https://") || path_exists(file.parent_path() / target)) << page << ": " << target;
    }
  }
}

// The rule of docs/architecture.md, whose table is the order.
TEST(Source, EachDirectoryIncludesOnlyThoseAboveIt) {
  const std::string page = read_file(source_path("docs/architecture.md"));
  const auto rank = [&](std::string_view directory) { return page.find("\n| `" + std::string(directory) + "/` |"); };
  for (const std::string& directory : list_directory(source_path("src"))) {
    const std::string path = source_path("src/" + directory);
    for (const std::string& name : is_directory(path) ? list_directory(path) : std::vector<std::string>()) {
      ASSERT_NE(rank(directory), std::string::npos) << directory;
      const std::string source = read_file((path + "/").append(name));
      for (const std::string_view line : split(source, '\n')) {
        if (line.starts_with("#include \"") && mentions(line, {"/"})) {
          EXPECT_LE(rank(split_once(line.substr(10), '/').first), rank(directory)) << name << ": " << line;
        }
      }
    }
  }
}

}  // namespace
}  // namespace nfsordma::cli
