#include "analysis/assessment.h"

#include "base/ranges.h"

namespace nfsordma::analysis {

Assessment assess(const Record& record) {
  return {build_ladders(record), find_run_findings(record), check_gates(record), find_scaling(record)};
}

Exit exit_status(const Record& record) {
  if (any_of(record.trials, [](const Trial& each) { return each.outcome.is_void(); }) ||
      any_of(check_gates(record), [](const Check& each) { return !each.passed; })) {
    return Exit::failed;
  }
  const bool has_proof = any_of(record.trials, [](const Trial& each) { return each.outcome.is_proved(); });
  return has_proof || record.trials.empty() ? Exit::ok : Exit::cannot_test;
}

Json json_of(const Record& record) {
  Json json = with_schema(encode(record));
  json.update(encode(assess(record)));
  return json;
}

}  // namespace nfsordma::analysis
