#include <filesystem>
#include <numeric>
#include <random>
#include <set>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/options.h"
#include "fiojob/reader.h"
#include "support/support.h"
#include "trial/fio_run.h"
#include "trial/fio_trial.h"

// Our reading of a job, held against the installed fio.
namespace nfsordma::fiojob {
namespace {

// Each line is "NAME : what it does".
std::vector<std::string> options_listed_by(const std::string& flag) {
  std::vector<std::string> names;
  const std::string help = run({"fio", flag}).out;
  for (const std::string_view line : split(help, '\n')) {
    if (const auto name = words(split_once(line, ':').first); mentions(line, {":"}) && name.size() == 1) {
      names.emplace_back(name[0]);
    }
  }
  return names;
}

TEST(AgainstFio, TheTableHasEveryOptionAndAliasThatFioLists) {
  std::vector<std::string> names = options_listed_by("--cmdhelp=all");
  ASSERT_GT(names.size(), 200U);
  for (const std::string& name : std::vector(names)) {
    const std::string help = run({"fio", "--cmdhelp=" + name}).out;
    if (const std::size_t at = help.find("alias: "); at != std::string::npos) {
      names.emplace_back(words(std::string_view(help).substr(at)).at(1));
    }
    EXPECT_EQ(is_switch(find_option(name).value_or(KnownOption{}).name), mentions(help, {"empty or boolean"})) << name;
  }
  const std::string engines = run({"fio", "--enghelp"}).out;
  for (const std::string_view engine : words(split_once(engines, ':').second)) {
    append(names, options_listed_by("--enghelp=" + std::string(engine)));
  }
  EXPECT_THAT(names, AllOf(Contains("ss"), Contains("userspace_reap")));
  for (const std::string& name : names) {
    EXPECT_TRUE(find_option(name)) << name;
  }
}

class Draws {
 public:
  explicit Draws(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string one_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

 private:
  std::mt19937 random_;
};

// The size of each file beneath it.
std::multiset<std::uint64_t> files_in(const std::string& directory) {
  std::multiset<std::uint64_t> sizes;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (!entry.is_directory()) {
      sizes.insert(entry.file_size());
    }
  }
  return sizes;
}

Ran fio_in(const std::string& directory, const std::string& job) {
  const TemporaryDirectory place;
  return run({"env", "-C", directory, "fio", "--output-format=json", place.write("job.fio", job)});
}

// fio makes the same files of the job as it was written, and of ours. Most of its time goes into starting, so one job
// has many sections.
TEST(AgainstFio, SizesAreReadAsFioReadsThem) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    Draws draws(seed);
    const auto size = [&] {
      const std::size_t count = draws.below(90) + 10;
      return draws.one_of({fmt::format("{}{}", count, draws.one_of({"k", "K", "kb", "KB", "Ki", "KiB", "kib"})),
                           fmt::format("1{}", draws.one_of({"m", "MB", "MiB"})), fmt::format("{:#x}", count * 999),
                           fmt::format("0{}", count * 999)});
    };
    const auto base = [&] { return draws.one_of({"", "kb_base=1000\n", "kb_base=1024\n"}); };
    std::string text = "[global]\ncreate_only=1\nbs=512\nsize=" + size() + "\n";
    text += base();
    for (unsigned section = 0; section < 25; ++section) {
      text += fmt::format("[job{}]\nnumjobs={}\n", section, draws.below(2) + 1);
      text += draws.one_of(
          {"", "size=" + size() + "\n", "nrfiles=3\nfilesize=" + size() + "\n", "offset=" + size() + "\n"});
      text += base();
    }
    const TemporaryDirectory theirs;
    const TemporaryDirectory ours;
    ASSERT_TRUE(succeeded(fio_in(theirs.path(), text))) << text;
    const JobFile job = read_job_file(TemporaryDirectory().write("job.fio", replace_all(text, "create_only=1\n", "")));
    ASSERT_TRUE(succeeded(fio_in(ours.path(), job.groups.at(0).text({{"create_only", "1"}}))));
    const auto sizes = files_in(theirs.path());
    EXPECT_EQ(files_in(ours.path()), sizes) << text;
    EXPECT_EQ(job.space(), std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0})) << text;
  }
}

// Every path of these jobs leads into `outside`, which has files that fio would read, write or remove. fio's own
// system calls show where it went.
TEST(AgainstFio, NoAcceptedJobTouchesItsOwnPaths) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    Draws draws(seed);
    const TemporaryDirectory root;
    root.write("outside/file", "precious");
    make_directories(root / "scratch");
    make_directories(root / "logs");
    const auto path = [&] {
      return draws.one_of({root / "outside", "../outside", "a/../../outside", "$jobname/../../outside"}) +
             draws.one_of({"", "/file", "/new", "/$jobnum/$FILENUM", "/a\\:b", "/file:../outside/x", "/$clientuid"});
    };
    std::string text = "[global]\nsize=16k\nrw=write\n";
    for (unsigned section = 0; section < 4; ++section) {
      text += fmt::format("[{}]\n", draws.one_of({"plain", "../outside/job", root / "outside/file"}));
      for (unsigned line = 0; line < 3; ++line) {
        text += draws.one_of({"directory=", "filename=", "filename_format=", "opendir=", "write_bw_log=",
                              "write_iolog=", "iomem=mmap:"});
        text += path() + "\n";
      }
      text += draws.one_of(
          {"unlink=1\n", "numjobs=2\n", "nrfiles=2\n", "verify=md5\nverify_state_save=1\nverify_dump=1\n"});
    }
    const JobFile job = read_job_file(root.write("job.fio", text));
    const std::string ours =
        root.write("ours.fio", trial::job_text(job.groups.at(0).with_logs_in(root / "logs"), {{"do_verify", "0"}}));
    ASSERT_TRUE(succeeded(
        run({"env", "-C", root / "scratch", "strace", "-f", "-e", "trace=%file", "-o", root / "calls", "fio", ours})))
        << text;
    const std::string calls = replace_all(read_file(root / "calls"), "/logs/outside", "/logs/log");
    EXPECT_THAT(calls, AllOf(HasSubstr("O_CREAT"), Not(HasSubstr("outside/")), Not(HasSubstr("/outside")))) << text;
    EXPECT_THAT(files_in(root / "outside"), ElementsAre(8U));
    for (const std::string& name : list_directory(root / "scratch")) {
      EXPECT_FALSE(is_directory(root / ("scratch/" + name))) << name;
    }
  }
}

// Those of fio's own examples that are refused are so for one of these.
TEST(AgainstFio, EveryExampleOfPlainFileWorkIsAccepted) {
  const std::string examples = "/usr/share/doc/fio/examples/";
  unsigned accepted = 0;
  for (const std::string& name : list_directory(examples)) {
    if (!name.ends_with(".fio")) {
      continue;
    }
    const std::string error = error_of([&] {
      for (JobGroup group : read_job_file(examples + name).groups) {
        for (Section& section : group.sections) {  // They are for a host with two nodes.
          section.remove("numa_cpu_nodes");
          section.remove("numa_mem_policy");
        }
        trial::rehearse(trial::through_kernel(group));
      }
    });
    accepted += error == "no error" ? 1U : 0U;
    EXPECT_TRUE(mentions(
        error, {"no error", "is no engine for", "moves no data", "needs a device", "variable that is not set"}))
        << name << ": " << error;
  }
  EXPECT_GE(accepted, 33U);
}

}  // namespace
}  // namespace nfsordma::fiojob
