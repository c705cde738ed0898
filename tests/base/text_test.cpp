#include "base/text.h"

#include <random>

#include "support/support.h"

namespace nfsordma {
namespace {

TEST(Text, ControlCharactersNeverReachATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xe0\x80\x9b\xff"), "\\xe0\\x80\\x9b\\xff");
  EXPECT_EQ(printable("données 日本 🙂"), "données 日本 🙂");
}

TEST(Text, OctalEscapesAreUndone) {
  EXPECT_EQ(unescape_octal("/mnt/fast\\040data"), "/mnt/fast data");
  EXPECT_EQ(unescape_octal("a\\134040\\9\\04"), "a\\040\\9\\04");
}

TEST(Text, AnyTextIsOneWordToTheShell) {
  std::mt19937 random(1);
  const std::string alphabet = "a '\"\\$`;&|<>(){}*?[]~#!\n\t-=";
  std::vector<std::string> command{"printf", "%s\\0"};
  std::string expected;
  for (int count = 0; count < 200; ++count) {
    std::string word(random() % 8, ' ');
    for (char& letter : word) {
      letter = alphabet[random() % alphabet.size()];
    }
    command.push_back(word);
    expected += word + '\0';
  }
  EXPECT_EQ(run({"sh", "-c", shell_command(command)}).out, expected);
}

}  // namespace
}  // namespace nfsordma
