#include "base/json.h"
#include "base/ranges.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "report/describe.h"
#include "verify/data_check.h"

namespace nfsordma::cli {
namespace {

Exit run_verify(const Arguments& arguments, Console& console) {
  const auto& paths = arguments.operands(0, SIZE_MAX);
  if (!arguments.has("data")) {
    arguments.refuse({"user", "scratch", "timeout"}, "a run without --data");
  } else if (paths.empty()) {
    throw arguments.usage_error("--data writes, so it needs the mount points named");
  }
  const remote::VerifyRequest request{paths, arguments.choice<Transport>("expect"),
                                      arguments.has("data") ? std::optional(read_target(arguments)) : std::nullopt};
  if (const auto hosts = read_hosts(arguments, 5s); !hosts.empty()) {
    if (!all_of(paths, [](const std::string& path) { return path.starts_with('/'); })) {
      throw arguments.usage_error("with --hosts, each mount point must be an absolute path");
    }
    const remote::HostResults results = remote::fan_out(hosts, request);
    console.show(report::describe_hosts(results, arguments.has("all")), remote::json_of(results, true));
    return results.exit_status();
  }
  arguments.refuse({"agent-path"}, "a run without --hosts");
  const verify::Verification verification =
      verify::verify_mounts(paths, request.expected, request.data, console.observer());
  console.show(report::describe_verification(verification, arguments.has("all")), encode(verification));
  return verification.exit_status();
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .summary = "prove which transport each NFS mount really uses",
          .usages = {"verify [MOUNTPOINT...] [--expect rdma|tcp] [--data]"},
          .description = R"(
Compares the transport that the kernel uses with the one that fstab, a mount unit, autofs,
nfsmount.conf or the mount command asked for, and checks that a statfs shows in its counters.
By default it checks every NFS mount. It exits with 1 if a check failed, or 3 if there is no mount.
)",
          .options =
              std::vector<Option>{
                  {"expect", "TRANSPORT", "fail unless every mount uses rdma, or tcp"},
                  {"data", "", "also write 2 MiB in a scratch directory, and read it back across transports"},
                  {"all", "", "show the checks that passed too"},
                  hosts_option("check these clients instead of this host"),
                  agent_path_option()} +
              target_options(),
          .examples = R"(
  nfsordma verify
  nfsordma verify /mnt/data --expect rdma
  nfsordma verify /mnt/data --expect rdma --hosts client,client2
  nfsordma verify /mnt/data --data --user 1000:1000 --scratch tmp
)",
          .run = run_verify};
}

}  // namespace nfsordma::cli
