#include "trial/io.h"

#include "base/files.h"
#include "support/support.h"
#include "target/scratch.h"

namespace nfsordma::trial {
namespace {

class Io : public testing::Test {
 protected:
  TemporaryDirectory directory_;
  IoRequest request_{.target = {.path = directory_.path()}, .job = {.file_size = 1_MiB, .time = 30ms, .warmup = 0s}};
};

TEST_F(Io, LeavesADirectoryAsItWas) {
  directory_.write("data.0", "precious");
  request_.job.pattern = workload::Pattern::randwrite;
  request_.job.jobs = 3;
  const TrialResult outcome = run_io(request_, {}).outcome;
  EXPECT_GT(outcome.bytes_written, 0U);
  EXPECT_EQ(outcome.proof.status, mount::ProofStatus::unknown);
  EXPECT_THAT(list_directory(directory_.path()), ElementsAre("data.0"));
  EXPECT_EQ(read_file(directory_ / "data.0"), "precious");
}

TEST_F(Io, OnlyReadsAnExistingFileUnlessToldOtherwise) {
  const std::string original(64_KiB + 5, 'x');
  request_.target.path = directory_.write("file", original);
  EXPECT_EQ(run_io(request_, {}).job.file_size, original.size());

  request_.job.pattern = workload::Pattern::randwrite;
  EXPECT_THAT(error_of([&] { run_io(request_, {}); }), AllOf(HasSubstr("exit 2"), HasSubstr("--overwrite")));
  EXPECT_EQ(read_file(request_.target.path), original);

  request_.overwrite = true;
  run_io(request_, {});
  EXPECT_NE(read_file(request_.target.path), original);
  EXPECT_EQ(read_file(request_.target.path).size(), original.size());
}

TEST_F(Io, ChecksTheSpaceBeforeWriting) {
  request_.job.file_size = 1_GiB * 1_MiB;
  EXPECT_THAT(error_of([&] { run_io(request_, {}); }), HasSubstr("exit 3: too little space"));
  EXPECT_THAT(list_directory(directory_.path()), IsEmpty());
}

TEST_F(Io, ALocalDiskIsNotRdma) {
  request_.target.expected = Transport::rdma;
  EXPECT_TRUE(run_io(request_, {}).outcome.is_void());
}

TEST_F(Io, RemovesOnlyWhatItMadeAndNamesWhatRemains) {
  std::string warning;
  std::string theirs;
  target::with_scratch(
      request_.target, {2, 4_KiB}, {.warn = [&](const std::string& text) { warning = text; }},
      [&](const target::Scratch& scratch) { theirs = directory_.write(scratch.directory + "/theirs", "precious"); });
  EXPECT_THAT(list_directory(parent_of(theirs)), ElementsAre("theirs"));
  EXPECT_THAT(warning, HasSubstr(parent_of(theirs) + " may remain"));
}

}  // namespace
}  // namespace nfsordma::trial
