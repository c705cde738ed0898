#include "base/json.h"
#include "base/ranges.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "report/findings_report.h"
#include "trial/data_check.h"

namespace nfsordma::cli {
namespace {

Exit run_verify(const Arguments& arguments, Console& console) {
  const auto& paths = arguments.operands(0, SIZE_MAX);
  if (!arguments.has("data")) {
    arguments.refuse({"user", "scratch", "timeout"}, "a run without --data");
  } else if (paths.empty()) {
    throw arguments.usage_error("--data writes, so it needs the mount points named");
  }
  const trial::Place place = read_place(arguments);
  doctor::Verification verification = doctor::verify(paths, arguments.choice<Transport>("expect"));
  for (const doctor::VerifiedMount& each : verification.mounts) {
    if (arguments.has("data") && each.answered && each.named_folder) {
      trial::Place inside = place;
      inside.subfolder = trial::parse_subfolder("./" + *each.named_folder + "/" + place.subfolder);
      append(verification.findings, trial::check_data(each.mount, inside, console.observer()));
    }
  }
  doctor::sort_by_status(verification.findings);
  console.show(report::describe_verification(verification, arguments.has("all")), encode(verification));
  return verification.exit_status();
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .summary = "prove which transport each NFS mount really uses",
          .usages = {"verify [MOUNTPOINT...] [--expect rdma|tcp] [--data]"},
          .description = R"(
Holds what fstab, mount units, autofs, nfsmount.conf or the mount command asked for against what the
kernel uses, and sees the counters move during a statfs. With no MOUNTPOINT it checks every NFS mount.

It exits with 0 if all held, 1 if a check failed, and 3 if there was no NFS mount to check.
)",
          .options = std::vector<Option>{{"expect", "TRANSPORT", "fail unless every mount uses rdma, or tcp"},
                                         {"data", "",
                                          "also write 2 MiB in a scratch folder, and read it back across transports"},
                                         {"all", "", "show the checks that passed too"}} +
                     place_options(),
          .examples = R"(
  nfsordma verify
  nfsordma verify /mnt/data --expect rdma
  nfsordma verify /mnt/data --data --user 1000:1000 --scratch tmp
)",
          .run = run_verify};
}

}  // namespace nfsordma::cli
