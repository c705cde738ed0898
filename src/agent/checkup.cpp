#include "agent/checkup.h"

#include "base/ranges.h"
#include "base/text.h"
#include "verify/data_check.h"

namespace nfsordma::agent {
namespace {

remote::Checkup checkup_of(Exit exit, const std::vector<doctor::Finding>& findings, doctor::Traits traits) {
  remote::Checkup checkup{static_cast<int>(exit), std::move(traits)};
  for (const doctor::Finding& finding : findings) {
    checkup.findings.push_back({finding});
  }
  return checkup;
}

doctor::Traits traits_of(const std::vector<verify::VerifiedMount>& mounts) {
  const auto all = [&](const auto& value_of) {
    std::vector<std::string> values;
    for (const verify::VerifiedMount& each : mounts) {
      add_once(values, value_of(each.mount));
    }
    sort_by_version(values);
    return join(values, ",");
  };
  return {{"Mounts", std::to_string(mounts.size())},
          {"Transport", all([](const auto& mount) { return mount.transport(); })},
          {"NFS", all([](const auto& mount) { return mount.version(); })},
          {"Connections", all([](const auto& mount) { return std::to_string(mount.connections()); })},
          {"rsize", all([](const auto& mount) { return mount.options.value("rsize").value_or(""); })}};
}

}  // namespace

remote::Checkup check_up(const remote::DoctorOrder& order) {
  const doctor::Diagnosis diagnosis = doctor::diagnose({}, order.inquiry());
  return checkup_of(diagnosis.exit_status(), diagnosis.findings, diagnosis.traits);
}

remote::Checkup check_up(const remote::VerifyOrder& order) {
  std::vector<std::string> warnings;
  const verify::Verification verification = verify::verify_mounts(
      order.paths, order.expected, order.data, {.warn = [&](const std::string& line) { warnings.push_back(line); }});
  remote::Checkup checkup =
      checkup_of(verification.exit_status(), verification.findings, traits_of(verification.mounts));
  checkup.mounts = decode<std::vector<Json>>(encode(verification.mounts));
  checkup.warnings = warnings;
  if (verification.mounts.empty() && order.paths.empty()) {
    checkup.warnings.emplace_back("There is no NFS mount to verify.");
  }
  return checkup;
}

}  // namespace nfsordma::agent
