#include <numeric>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/reader.h"
#include "fiojob/result.h"
#include "fiojob/tuning.h"
#include "support/support.h"
#include "trial/fio_trial.h"

namespace nfsordma::fiojob {
namespace {

JobFile sample_job(const std::string& name) { return read_job_file(fixture_path("fio/" + name + ".fio")); }

JobFile job_from(const std::string& text) { return read_job_file(TemporaryDirectory().write("job.fio", text)); }

TEST(FioJob, TheSamplesAreReadAsFioRunsThem) {
  const JobFile fair = sample_job("fair");
  ASSERT_EQ(fair.groups.size(), 3U);
  EXPECT_EQ(fair.space(), 4_GiB);
  EXPECT_EQ(fair.groups[2].time(), 35s);
  EXPECT_THAT(fair.groups[1].text(), AllOf(testing::StartsWith("[stream]\nioengine=libaio\n"),
                                           Not(HasSubstr("directory")), Not(HasSubstr("end_fsync"))));
  EXPECT_THAT(doubts_about(fair.groups[0]), IsEmpty());
  EXPECT_THAT(doubts_about(sample_job("integrity").groups.at(0)), IsEmpty());

  const JobFile misleading = sample_job("misleading");
  ASSERT_EQ(misleading.groups.size(), 1U);
  EXPECT_THAT(
      doubts_about(misleading.groups[0]),
      ElementsAre(HasSubstr("[w] measures this host's cache"), HasSubstr("depth 1"),
                  HasSubstr("[r] measures this host's cache"), HasSubstr("depth 1"), HasSubstr("w+r run at once")));
  for (const char* name : {"fair", "integrity", "misleading"}) {
    EXPECT_EQ(error_of([&] { trial::rehearse(sample_job(name).groups[0]); }), "no error");
  }
  EXPECT_THAT(error_of([] { trial::rehearse(job_from("[a]\nsize=1m\nverify=sideways\n").groups[0]); }),
              HasSubstr("exit 2: fio failed"));
}

TEST(FioJob, AFileFromWindowsReadsLikeACleanOne) {
  EXPECT_EQ(job_from("\xef\xbb\xbf[a b/../c] ; note\r\n size = $pagesize*2 # note\r\n\r\nbuffered=0").groups[0].text(),
            "[a_b____c]\nsize=" + std::to_string(2 * ::sysconf(_SC_PAGESIZE)) +
                "\ndirect=1\nfilename_format=c.$jobnum.$filenum\n");
}

TEST(FioJob, RefusesWhateverCouldLeaveTheDirectoryOrRunACommand) {
  ::setenv("NFSORDMA_TEST_VALUE", "x\nexec_prerun=id", 1);  // NOLINT(concurrency-mt-unsafe)
  const TemporaryDirectory directory;
  const std::string included = directory.write("more.fio", "exec_postrun=id\n");
  for (const std::string line : {"exec_prerun=id",
                                 "ioengine=external:/tmp/x.so",
                                 "ioengine=/tmp/x.so",
                                 "ioengine=exec",
                                 "ioengine=net",
                                 "filename=a/",
                                 "read_iolog=x",
                                 "cgroup=x",
                                 "profile=tiobench",
                                 "verify_pattern='/etc/shadow'",
                                 "bs=$ncpus+`id`",
                                 "rw=${NFSORDMA_TEST_VALUE}",
                                 "log_avg_msec=${NFSORDMA_TEST_VALUE}",
                                 "rw=trim",
                                 "rw=sideways",
                                 "zonemode=zbd",
                                 "filesize=1m:4k",
                                 "size=1.5g",
                                 "rate=1.5m",
                                 "size=2z",
                                 "size=200%",
                                 "runtime=1min",
                                 "thinktime=1.5s",
                                 "runtime=(2*3)",
                                 "numjobs=0",
                                 "bs=(1/0)",
                                 "wait_for=nobody",
                                 "kb_base=10",
                                 "bs=${NFSORDMA_UNSET}",
                                 "${NFSORDMA_TEST_VALUE}"}) {
    EXPECT_THAT(error_of([&] { job_from("[a]\nsize=1m\n" + line + "\n"); }),
                AllOf(HasSubstr("exit 2"), HasSubstr("job.fio:3: ")))
        << line;
  }
  EXPECT_THAT(error_of([&] { job_from("[a]\nsize=1m\ninclude " + included + "\n"); }),
              HasSubstr("more.fio:1: exec_postrun=id runs a program"));
  EXPECT_THAT(error_of([&] { read_job_file(directory.write("loop.fio", "include loop.fio\n")); }), HasSubstr("circle"));
  EXPECT_THAT(error_of([] { job_from("[global]\nsize=1m\n"); }), HasSubstr("no job"));
  EXPECT_THAT(error_of([] { job_from("[a]\nnfs_register=each\n"); }), HasSubstr("--mount proto=rdma,register=each"));
  EXPECT_TRUE(read_job_file(source_path("fio-engine/jobs/iops.fio")).groups.at(0).uses_our_engine());
}

TEST(FioJob, ItThinksWithoutSpinning) {
  EXPECT_THAT(job_from("[a]\nthinktime=50\nthinktime_spin=20\n").groups.at(0).text(),
              AllOf(HasSubstr("thinktime=50"), Not(HasSubstr("spin"))));
}

TEST(FioJob, SumsAreWorkedOutHereAndNeverByAShell) {
  EXPECT_EQ(job_from("[a]\nsize=(2*(1000+24) - 48/2*2 + 1m)\n").space(), 2000 + 1_MiB);
  EXPECT_EQ(job_from("[a]\nsize=$pagesize/2\n").space(), ::sysconf(_SC_PAGESIZE) / 2);
}

TEST(FioJob, OneMessageListsEveryObstacleOnALineOfItsOwn) {
  const TemporaryDirectory directory;
  const std::string job = directory.write("j.fio", "[a]\nexec_prerun=id\nsize=1.5g\nrw=read\nnonsense\n[b\nrw=trim\n");
  const Ran ran = run_nfsordma({"compare", "192.0.2.1:/x", "--job", job, "--dry-run", "--json"});
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(split(trim(ran.err), '\n'),
              ElementsAre(HasSubstr("5 obstacles"), HasSubstr("j.fio:2: exec_prerun=id runs a program. Remove it."),
                          HasSubstr(":3: size=1.5g"), HasSubstr(":5: nonsense"), HasSubstr(":6: [b"),
                          HasSubstr(":7: rw=trim")));
  EXPECT_THAT(ran.json()["error"]["message"].get<std::string>(), AllOf(HasSubstr(":2: "), HasSubstr(":7: ")));
}

TEST(FioJob, PathsBecomeNamesThatDifferWhereThePathsDid) {
  const auto files_of = [](const std::string& text) {
    return transformed(job_from(text).groups.at(0).sections, std::mem_fn(&Section::files));
  };
  EXPECT_THAT(files_of("[a]\nfilename=/x/data\n[b]\nfilename=/y/data\n[c]\ndirectory=/y/z\nfilename=../data\n"),
              ElementsAre("data", "2+data", "2+data"));
  EXPECT_THAT(files_of("[global]\nfilename=a\n[b]\nfilename=-:c\\:d\nfilename=.e\n"), ElementsAre("a:%2D:c%3Ad:%2Ee"));
  EXPECT_THAT(files_of("[a]\ndirectory=${NFSORDMA_UNSET}\nfilename_format=$JobNum/$jobname\n[a b]\n[a_b]\n"),
              ElementsAre("$jobnum%2Fa", "2+a%20b.$jobnum.$filenum", "2+a_b.$jobnum.$filenum"));
  EXPECT_EQ(job_from("[a]\ndirectory=/x:/y\nfilename_format=f\nnumjobs=2\nsize=1m\n").space(), 2_MiB);
  const JobFile opened = job_from("[a]\nopendir=/etc\nnumjobs=4\n");
  EXPECT_EQ(opened.groups[0].sections[0].file_count(), 16U);
  EXPECT_THAT(opened.notes, ElementsAre(HasSubstr("16 new files"), HasSubstr("not into /etc.")));
}

TEST(FioJob, AJobWithNoSizeTakesThatOfItsFileOrIsGivenOne) {
  JobFile job = job_from(
      "[global]\nfilename=f\n[make]\ncreate_only=1\nsize=64m\n[all]\nstonewall\n[part]\noffset=50%\nsize=25%\n");
  ASSERT_EQ(job.groups.size(), 1U);
  EXPECT_EQ(job.groups[0].name(), "all+part");
  EXPECT_EQ(job.groups[0].sections[0].size("size"), 64_MiB);
  EXPECT_EQ(job.groups[0].sections[1].extent(), 48_MiB);
  EXPECT_THAT(doubts_about(job.groups[0]), Not(Contains(HasSubstr("no size"))));

  job = job_from("[w]\nnrfiles=2\nsize=8m\n[all]\nfilename=w.0.1\n[part]\nfilename=w.0.0\nsize=1m\noffset=50%\n");
  EXPECT_EQ(job.groups[0].sections[1].size("size"), 4_MiB);
  EXPECT_EQ(job.groups[0].sections[2].size("offset"), 2_MiB);

  job = job_from("[a]\nnumjobs=2\nfill_device=1\n");
  EXPECT_EQ(job.space(), 2_GiB);
  apply_caps(job, {64_MiB});
  EXPECT_THAT(doubts_about(job.groups[0]), Contains(HasSubstr("no size in bytes, so it works on 32 MiB")));
}

TEST(FioJob, AJobThatWaitsForAnotherRunsAfterIt) {
  const JobFile job = job_from("[a]\n[b]\nwait_for=a\n[c]\n[d]\nwait_for=b\n[e]\nstonewall\n");
  EXPECT_THAT(transformed(job.groups, std::mem_fn(&JobGroup::name)), ElementsAre("a+c", "b", "d", "e"));
}

TEST(FioJob, ItsLogsGoWhereTheTrialSaysAndNowhereElse) {
  const JobGroup group = job_from("[a]\nwrite_bw_log=/etc/x\nwrite_lat_log\nlog_avg_msec=5\n").groups.at(0);
  EXPECT_THAT(group.text(), Not(HasSubstr("log")));
  EXPECT_THAT(group.with_logs_in("/out").text(),
              HasSubstr("write_bw_log=/out/x\nwrite_lat_log=/out/a\nlog_avg_msec=5\n"));
}

TEST(FioJob, ACommandLineReadsLikeTheSameFile) {
  const std::string wanted =
      job_from("[global]\ndirect=1\n[a]\niodepth=8\ntime_based\nnumjobs=2\nsize=1m\n").groups[0].text();
  EXPECT_EQ(read_job_command({"sudo", "/usr/bin/fio", "-direct=1", "--name", "a", "-iodepth", "8", "--time_based",
                              "--numjob=2", "--output", "x.log", "--size=1m", "--group_reporting"})
                .groups[0]
                .text(),
            wanted);
  for (const std::string prompt : {"", "$ ", "# "}) {
    EXPECT_EQ(
        job_from(prompt + "fio --direct=1 --name='a' \\\r\n --iodepth=8 --time_based --numjobs=2 --size=1m | tee x\r\n")
            .groups[0]
            .text(),
        wanted);
  }
  const TemporaryDirectory directory;
  const std::string first = directory.write("1.fio", "[global]\nrw=write\n[a]\n[b]\n");
  const JobFile two = read_job_command({"fio", "--section=b", "--section=c", first, directory.write("2.fio", "[c]\n")});
  ASSERT_EQ(two.groups.size(), 2U);
  EXPECT_EQ(two.groups[0].name(), "b");
  EXPECT_FALSE(two.groups[1].sections[0].writes());
  EXPECT_THAT(error_of([] { read_job_command({"fio", "--name=a", "--client=b", "--trigger=id"}); }),
              AllOf(HasSubstr("--hosts"), HasSubstr("--trigger=id is no option")));
  EXPECT_THAT(error_of([] { read_job_command({"tar", "xf"}); }), HasSubstr("nfsordma run"));

  const Ran piped =
      run({"sh", "-c", "echo 'fio --name=a --bs=8k' | \"$0\" compare 192.0.2.1:/x --job - --dry-run --json",
           built_path("nfsordma")});
  EXPECT_EQ(piped.json()["workloads"][0]["block_size_bytes"], 8_KiB);
  const Ran pasted = run_nfsordma(
      {"compare", "192.0.2.1:/x", "--dry-run", "--runtime", "2s", "--json", "--", "fio", "--name=a", "--rw=write"});
  EXPECT_EQ(pasted.json()["workloads"][0]["time_ns"], 2'000'000'000);
}

TEST(FioJob, EveryFioOfAPastedScriptRunsAndNothingElse) {
  const JobFile job = job_from(
      "sudo apt install fio -y\nmkdir /mnt/fio # fio --name=no\n[me ~]$ time fio --name=w --rw=write >w.log 2>&1 && "
      "fio.exe\u00a0\u2013name=\"r 1\" \\ \n --rw=randrw ^\n --rwmixwrite=30; sync\n");
  EXPECT_THAT(transformed(job.groups, std::mem_fn(&JobGroup::name)), ElementsAre("w", "r 1"));
  EXPECT_EQ(job.groups.at(1).sections[0].mix_read_percent(), 70U);
  EXPECT_THAT(job.notes, Contains(HasSubstr("Only the fio commands")));
  EXPECT_THAT(error_of([] { job_from("fio --name=a --numjobs=$(nproc) stray"); }),
              AllOf(HasSubstr("only a shell"), HasSubstr("stray is neither")));
  EXPECT_THAT(error_of([] { job_from("fio --name=a --description=it's --rw=write"); }), HasSubstr("not closed"));
}

TEST(FioJob, TheEmittedJobEqualsTheWorkloadsAndFioRunsIt) {
  const auto with = [](std::vector<std::string> words) {
    append(words, {"--workload", "randrw-8k-depth4", "--workload", "write-64k", "--workload", "read-64k-buffered",
                   "--size", "2m", "--numjobs", "2", "--time", "50ms"});
    return run_nfsordma(words);
  };
  const TemporaryDirectory directory;
  const std::string job = directory.write("job.fio", with({"compare", "--emit-fio"}).out);
  const Json ours = with({"compare", "192.0.2.1:/x", "--dry-run", "--json"}).json()["workloads"];
  const Json theirs =
      run_nfsordma({"compare", "192.0.2.1:/x", "--dry-run", "--json", "--job", job}).json()["workloads"];
  ASSERT_EQ(theirs.size(), 3U);
  for (std::size_t index = 0; index < theirs.size(); ++index) {
    for (const char* key : {"rw", "block_size_bytes", "depth", "jobs", "file_size_bytes", "buffered"}) {
      EXPECT_EQ(theirs[index][key], ours[index][key]) << key;
    }
  }
  EXPECT_TRUE(succeeded(run({"fio", "--directory=" + directory.path(), "--section=read-64k-buffered", job})));
  EXPECT_THAT(list_directory(directory.path()), ElementsAre("data.0", "data.1", "job.fio"));
  EXPECT_TRUE(succeeded(run({"fio", "--parse-only", job})));
}

TEST(FioJob, CapsBoundItsSpaceTimeAndRate) {
  JobFile job = sample_job("fair");
  apply_caps(job, {64_MiB, 2s, 4_MiB});
  EXPECT_EQ(job.space(), 64_MiB);
  EXPECT_EQ(job.groups[0].time(), 2400ms);
  EXPECT_EQ(job.groups[0].sections[0].value("rate"), "1048576,1048576");

  job = job_from("[global]\nverify=md5\n[w]\nrw=write\n[r]\nstonewall\n");
  apply_caps(job, {.time = 1s});
  EXPECT_EQ(job.groups[0].time(), std::nullopt);
  EXPECT_EQ(job.groups[1].time(), 1s);

  job = job_from("[a]\nsize=1g\nbs=4m\nrw=rw\nruntime=1\nrate_iops=,1\n");
  EXPECT_EQ(job.groups[0].rate(), std::nullopt);
  EXPECT_THAT(error_of([copy = job]() mutable { apply_caps(copy, {1_MiB}); }), HasSubstr("needs 4 MiB"));
  apply_caps(job, {64_MiB, 1min, 20_MiB});
  EXPECT_EQ(job.groups[0].time(), 1s);
  EXPECT_EQ(job.groups[0].rate(), 14_MiB);
}

TEST(FioJob, ItsJobsResultsAreMerged) {
  const Ran ran = run({"fio", "--output-format=json+", "--name=a", "--ioengine=null", "--size=1m", "--rw=randrw",
                       "--numjobs=2", "--lat_percentiles=1", "--thinktime=100"});
  const stats::Measurement measured = parse_result("note: first\n" + ran.out).tally.measured;
  EXPECT_EQ(measured.bytes, 2_MiB);
  EXPECT_EQ(std::accumulate(measured.histogram.counts.begin(), measured.histogram.counts.end(), 0UL), 512U);
  EXPECT_GT(measured.elapsed, 20ms);
  const Result late = parse_result(ran.out + "\nRun status\n", {1s, 11s});
  EXPECT_THAT(late.tally.measured.elapsed, AllOf(testing::Gt(10s), testing::Le(10s + measured.elapsed)));
  const Json first = parse_json(ran.out)["jobs"][0];
  const Json second = parse_json(ran.out)["jobs"][1];
  EXPECT_EQ(late.reads.value().bytes,
            first["read"]["io_bytes"].get<std::uint64_t>() + second["read"]["io_bytes"].get<std::uint64_t>());
  EXPECT_EQ(late.writes.value().bytes, 2_MiB - late.reads.value().bytes);
  EXPECT_THAT(error_of([] { parse_result("{}"); }), HasSubstr("cannot read what fio printed"));
  Json absurd = parse_json(ran.out);
  absurd["jobs"][0]["write"]["io_bytes"] = 1e86;
  EXPECT_THAT(error_of([&] { parse_result(absurd.dump()); }), HasSubstr("a whole number"));
}

}  // namespace
}  // namespace nfsordma::fiojob
