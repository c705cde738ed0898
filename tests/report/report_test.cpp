#include "base/text.h"
#include "compare/analysis.h"
#include "report/run_report.h"
#include "support/support.h"

namespace nfsordma::report {
namespace {

class RunReport : public testing::Test {
 protected:
  std::string text() const { return render_text(describe_run(record_), false); }

  compare::Record record_ = compare::load_record(fixture_path("records/schema-1.json"));
};

TEST_F(RunReport, SoftwareRdmaIsSaidBeforeAnyFigure) {
  EXPECT_THAT(std::string(split(text(), '\n').at(2)), HasSubstr("Software RDMA (rxe) under emulation"));
  for (host::HostFacts* facts : {&record_.client, &*record_.server}) {
    facts->emulated = false;
    facts->rdma = {.device = "mlx5_0", .driver = "mlx5_core"};
  }
  EXPECT_THAT(text(), AllOf(Not(HasSubstr("Software")), Not(HasSubstr("emulation"))));
}

TEST_F(RunReport, ShowsEachSidesFiguresAndTheRatio) {
  const auto summary = compare::summarize(record_, {"read-1m", trial::Client::kernel, "proto=rdma"});
  record_.comparisons.front().ratio = 7.77;
  EXPECT_THAT(text(), testing::ContainsRegex("rdma +" + format_byte_rate(summary.bytes_per_second) + ".* " +
                                             format_duration(summary.latency.p99) + " +7.77x"));
}

TEST_F(RunReport, AVoidSideShowsItsReasonAndNoFigure) {
  for (compare::Trial& trial : record_.trials) {
    if (trial.side == "proto=rdma") {
      trial.outcome.proof = {.status = mount::ProofStatus::void_, .reasons = {"it ran over tcp, not rdma"}};
    }
  }
  record_.comparisons = compare::compare_sides(record_);
  EXPECT_THAT(text(),
              AllOf(testing::ContainsRegex("rdma +void\n"),
                    HasSubstr("4 void trials on rdma: it ran over tcp, not rdma"), HasSubstr("without a result on 2")));
}

TEST_F(RunReport, AnInterruptedRunIsMarkedPartial) {
  record_.complete = false;
  record_.trials.resize(3);
  EXPECT_THAT(text(), HasSubstr("Partial: this run ended after 3 of its 8 trials."));
}

TEST_F(RunReport, NamesStayText) {
  record_.target.path = "/<script>alert('&')</script>";
  record_.client.name = "\x1b[2J";
  EXPECT_THAT(render_html(describe_run(record_)),
              AllOf(Not(HasSubstr("<script")), HasSubstr("&#60;script&#62;alert(&#39;&#38;&#39;)")));
  EXPECT_THAT(text(), AllOf(Not(HasSubstr("\x1b")), HasSubstr("\\x1b[2J")));
}

}  // namespace
}  // namespace nfsordma::report
