#include "target/scratch.h"

#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/isolate.h"
#include "support/support.h"

namespace nfsordma::target {
namespace {

class Leftovers : public testing::Test {
 protected:
  // Returns what the run said.
  static std::string run_in(const std::string& path, const std::function<void(const Scratch&)>& use) {
    std::string said;
    const auto hear = [&](const std::string& line) { said += line + "\n"; };
    with_scratch({.path = path}, {.files = 2, .file_size = 4_KiB, .other_space = 1}, {.say = hear, .warn = hear}, use);
    return said;
  }

  std::string another_run() {
    return run_in(directory_.path(), [](const Scratch& /*scratch*/) {});
  }

  // Returns the name of the directory that it leaves.
  static std::string killed_run(const std::string& path) {
    const auto work = [&](Heartbeat& /*heartbeat*/) {
      run_in(path, [&](const Scratch& scratch) {
        write_new_file(path + "/" + scratch.directory + "/nfsordma-work/of-fio", "");
        static_cast<void>(std::raise(SIGKILL));
      });
    };
    EXPECT_THAT(error_of([&] { run_isolated(work); }), HasSubstr("signal 9"));
    return list_directory(path).at(0);
  }

  static std::string lock_of(const std::string& directory) { return "/var/tmp/." + directory + ".json"; }

  TemporaryDirectory directory_;
};

TEST_F(Leftovers, TheNextRunThereRemovesThemHoweverThePlaceIsSpelled) {
  const std::string left = killed_run(directory_.path() + "/.");
  const TemporaryDirectory elsewhere;
  EXPECT_EQ(run_in(elsewhere.path(), [](const Scratch& /*scratch*/) {}), "");
  EXPECT_THAT(another_run(), HasSubstr("Removed " + directory_ / left));
  EXPECT_THAT(list_directory(directory_.path()), IsEmpty());
  EXPECT_FALSE(path_exists(lock_of(left)));
}

TEST_F(Leftovers, ADirectoryInUseStays) {
  run_in(directory_.path(), [&](const Scratch& scratch) {
    EXPECT_THAT(another_run(), HasSubstr(scratch.directory + ". This run will not remove them"));
    EXPECT_THAT(list_directory(directory_ / scratch.directory), ElementsAre("data.0", "data.1", work_directory));
  });
  EXPECT_THAT(list_directory(directory_.path()), IsEmpty());
}

TEST_F(Leftovers, ALockThatOthersCouldHaveWrittenProvesNothing) {
  const std::string left = killed_run(directory_.path());
  ASSERT_EQ(::chmod(lock_of(left).c_str(), 0666), 0);
  EXPECT_THAT(another_run(), HasSubstr("will not remove them"));
  EXPECT_TRUE(path_exists(directory_ / left + "/data.0"));
  ::unlink(lock_of(left).c_str());
}

TEST_F(Leftovers, ALockGoesOnceItsDirectoryHasBeenDeletedByHand) {
  const std::string left = killed_run(directory_.path());
  ASSERT_TRUE(path_exists(lock_of(left)));
  std::filesystem::remove_all(directory_ / left);
  EXPECT_EQ(another_run(), "");
  EXPECT_FALSE(path_exists(lock_of(left)));
}

TEST_F(Leftovers, ALinkInPlaceOfTheWorkDirectoryIsNotFollowed) {
  const TemporaryDirectory theirs;
  theirs.write("precious", "data");
  const std::string said = run_in(directory_.path(), [&](const Scratch& scratch) {
    std::filesystem::remove(directory_ / scratch.directory + "/nfsordma-work");
    std::filesystem::create_directory_symlink(theirs.path(), directory_ / scratch.directory + "/nfsordma-work");
  });
  EXPECT_THAT(said, HasSubstr("may remain"));
  EXPECT_EQ(read_file(theirs / "precious"), "data");
  ::unlink(lock_of(list_directory(directory_.path()).at(0)).c_str());
}

}  // namespace
}  // namespace nfsordma::target
