#include "base/files.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "report/run_report.h"

namespace nfsordma::cli {
namespace {

enum class Format { text, html };
constexpr auto names(Format /*unused*/) { return std::array{"text", "html"}; }

Exit run_report(const Arguments& arguments, Console& console) {
  const std::string& path = arguments.operands(1, 1).front();
  const Format format = arguments.choice<Format>("format").value_or(Format::text);
  const compare::Record record = compare::load_record(is_folder(path) ? path + "/run.json" : path);
  if (console.wants_json()) {
    arguments.refuse({"format"}, "--json");
    console.print(compare::to_json_text(record));
  } else if (format == Format::html) {
    console.print(report::render_html(report::describe_run(record)));
  } else {
    console.print(report::render_text(report::describe_run(record), console.wants_colour()));
  }
  return record.exit_status();
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "print a saved comparison again",
          .usages = {"report RUN.json [--format text|html]"},
          .description = R"(
Renders a run that `compare` saved, from that file alone, to standard output. The run's folder
will do as well. Like `compare`, it exits with 1 if the run has a void trial.
)",
          .options = {{"format", choices<Format>(), "default: text"}},
          .examples = R"(
  nfsordma report results/run.json
  nfsordma report results/run.json --format html >report.html
)",
          .run = run_report};
}

}  // namespace nfsordma::cli
