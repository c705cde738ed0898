#include <fmt/format.h>

#include "accept/acceptance.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::accept {
namespace {

// The file system or the device may rule out any other check. Without these, too little is known.
bool is_needed(const CheckResult& check, const std::string& version) {
  return check.was_prevented || is_one_of(check.id, {"doctor", "verify"}) || check.id.starts_with("failover.") ||
         (is_one_of(check.id, {"shape.read-chunk", "shape.write-chunk"}) && check.version == version);
}

std::string ids_of(const std::vector<CheckResult>& checks, const auto& is_named) {
  std::vector<std::string> ids;
  for (const CheckResult& check : checks) {
    if (is_named(check)) {
      add_once(ids, check.id);
    }
  }
  return join(ids, ", ");
}

// It speaks of all the failures only if they have one culprit.
std::string blame(const std::vector<CheckResult>& checks, Culprit culprit) {
  std::vector<std::string> ids;
  for (const CheckResult& check : checks) {
    if (check.culprit == culprit) {
      ids.push_back(check.id + " on NFS " + check.version.value_or(""));
    }
  }
  if (ids.empty()) {
    return "";
  }
  const bool is_only_one =
      all_of(checks, [&](const CheckResult& each) { return each.status != Status::fail || each.culprit == culprit; });
  return fmt::format(" By the runs over TCP, RDMA is {}at fault{}.", culprit == Culprit::rdma ? "" : "not ",
                     is_only_one ? "" : " in " + join(ids, ", "));
}

}  // namespace

Exit Acceptance::exit_status() const {
  constexpr std::array exits{Exit::ok, Exit::failed, Exit::cannot_test};
  return exits.at(static_cast<std::size_t>(verdict));
}

void conclude(Acceptance& acceptance, bool is_whole) {
  const auto& checks = acceptance.checks;
  const auto count = [&](Status status) {
    return count_if(checks, [&](const CheckResult& each) { return each.status == status; });
  };
  const std::string version = host::MountOptions(acceptance.options).version().value_or("");
  const std::string lacking =
      ids_of(checks, [&](const CheckResult& each) { return each.status != Status::pass && is_needed(each, version); });
  if (count(Status::fail) > 0) {
    acceptance.verdict = Verdict::rejected;
    acceptance.summary =
        fmt::format("Rejected: {} failed: {}.{}{}", count_of(count(Status::fail), "check"),
                    ids_of(checks, [](const CheckResult& each) { return each.status == Status::fail; }),
                    blame(checks, Culprit::rdma), blame(checks, Culprit::server));
  } else if (!lacking.empty() || count(Status::pass) == 0) {
    acceptance.verdict = Verdict::incomplete;
    acceptance.summary = fmt::format("Not accepted: no check failed, but {} did not pass.",
                                     lacking.empty() ? "those that were chosen" : lacking);
  } else {
    acceptance.verdict = Verdict::accepted;
    acceptance.summary = fmt::format("Accepted{}: {} passed, and none failed.",
                                     is_whole ? "" : ", on the chosen checks and versions alone",
                                     count_of(count(Status::pass), "check"));
    if (count(Status::pass) < checks.size()) {
      acceptance.summary +=
          fmt::format(" These did not apply, or could not be brought about: {}.",
                      ids_of(checks, [](const CheckResult& each) { return each.status != Status::pass; }));
    }
  }
}

}  // namespace nfsordma::accept
