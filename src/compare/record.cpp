#include "compare/record.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/files.h"
#include "base/json.h"

namespace nfsordma::compare {
namespace {

bool has_named(const auto& items, const std::string& name) {
  return std::any_of(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
}

// A report must show every trial, and may rely on these.
void check_references(const Record& record) {
  if (record.sides.empty()) {
    throw bad_input("it has no sides");
  }
  for (const Trial& trial : record.trials) {
    if (!has_named(record.sides, trial.side) || !has_named(record.workloads, trial.workload)) {
      throw bad_input(
          fmt::format("it has a trial of '{}' on '{}', but does not describe both", trial.workload, trial.side));
    }
  }
  for (const Comparison& comparison : record.comparisons) {
    if (comparison.ci95 && comparison.ci95->size() != 2) {
      throw bad_input("\"ci95\" should be two numbers");
    }
  }
}

}  // namespace

bool Record::runs(trial::Client which, const std::string& side) const {
  return std::none_of(not_run.begin(), not_run.end(),
                      [&](const NotRun& each) { return each.client == which && each.side == side; });
}

std::size_t Record::planned_trials() const {
  const std::size_t cells = clients.size() * sides.size();
  return rounds * workloads.size() * (cells - std::min(cells, not_run.size()));
}

Exit Record::exit_status() const {
  const auto any = [&](auto holds) {
    return std::any_of(trials.begin(), trials.end(), [&](const Trial& trial) { return (trial.outcome.*holds)(); });
  };
  if (any(&trial::Outcome::is_void)) {
    return Exit::failed;
  }
  return trials.empty() || any(&trial::Outcome::is_proved) ? Exit::ok : Exit::cannot_test;
}

std::string to_json_text(const Record& record) { return pretty_json(with_schema(encode(record))); }

Record parse_record(std::string_view text) {
  const Json json = parse_json(text);
  check_schema(json);
  if (!json.contains("trials")) {
    throw bad_input("it has no trials, so `compare` did not write it");
  }
  auto record = decode<Record>(json);
  check_references(record);
  return record;
}

Record load_record(const std::string& path) {
  try {
    return parse_record(read_file(path));
  } catch (const Error& error) {
    throw bad_input(error.code() != 0 ? error.what() : fmt::format("cannot read the run in {}: {}", path, error.what()),
                    error.fix());
  }
}

}  // namespace nfsordma::compare
