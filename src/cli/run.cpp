#include "base/json.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "report/describe.h"

namespace nfsordma::cli {
namespace {

Exit run_program(const Arguments& arguments, Console& console) {
  if (arguments.program().empty()) {
    throw arguments.usage_error("run needs a command after --, as in: nfsordma run /mnt/data -- ls -l /mnt/data");
  }
  const auto expected = arguments.choice<Transport>("expect");
  const Streams streams{STDIN_FILENO, console.wants_json() ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO};
  const auto watched = trial::watch_command(arguments.operands(1, 1).front(), arguments.program(), expected, streams);
  console.show_aside(report::describe_command(watched), encode(watched));
  if (watched.exit_status == 0 && expected && watched.proof.status != mount::ProofStatus::proved) {
    return Exit::failed;
  }
  return static_cast<Exit>(watched.exit_status);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "run your own command, and show what it did on an NFS mount",
          .usages = {"run MOUNTPOINT [--expect rdma|tcp] -- COMMAND [ARGUMENT...]"},
          .description = R"(
Runs the command as it is, in the present directory. Then it prints what the mount's counters show,
and which transport they prove. It needs no root, and exits with the command's status.
The report goes to standard error, so that the command keeps standard output. With --json the
object goes to standard output, and the command's output to standard error.
)",
          .options = {{"expect", "TRANSPORT", "exit with 1 if the command succeeds, but rdma, or tcp, is not proved"}},
          .examples = R"(
  nfsordma run /mnt/data -- tar -C /mnt/data -xf linux.tar
  nfsordma run /mnt/data --expect rdma -- fio --directory=/mnt/data database.fio
)",
          .run = run_program,
          .takes_program = true};
}

}  // namespace nfsordma::cli
