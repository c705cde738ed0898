#pragma once

#include "analysis/baseline.h"
#include "report/document.h"

// Every view is made from the record alone, and from what `report --baseline` has found.
namespace nfsordma::report {

using Since = std::optional<analysis::SinceBaseline>;

// The answer, the table of results, what limits each side, and the findings.
Document summarize_run(const record::Record& record, const Since& since = {});

// Everything.
Document describe_run(const record::Record& record, const Since& since = {});

// A row for each cell and baseline, with unrounded results.
std::string render_csv(const record::Record& record, const Since& since = {});

// A test case for each cell, gate and shift. It fails where the exit status would.
std::string render_junit(const record::Record& record, const Since& since = {});

}  // namespace nfsordma::report
