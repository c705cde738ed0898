#include "compare/fio_equivalent.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/version.h"
#include "trial/fio_run.h"

namespace nfsordma::compare {
namespace {

fiojob::JobGroup equivalent_of(const Workload& workload) {
  const workload::Job& job = workload.job;
  fiojob::JobGroup group = job_group_of(job, target::ClientKind::kernel, 0, true);
  fiojob::Section& section = group.sections.front();
  section.name = workload.name;
  for (const char* key : {"allow_file_create", "offset", "randseed"}) {
    section.remove(key);
  }
  section.set("overwrite", "1");  // A file is filled before it is written to, too.
  if (job.pattern != workload::Pattern::randrw) {
    section.remove("rwmixread");
  }
  if (job.warmup > 0s) {
    section.set("ramp_time", fmt::format("{}ms", job.warmup / 1ms));
  }
  if (job.buffered) {
    section.set("ioengine", "psync");
    section.set("direct", "0");
  }
  if (job.one_pass) {
    section.remove("time_based");
  }
  if (job.rate) {  // fio's is for each job and direction.
    const auto share = [&](unsigned percent) {
      return std::max<std::uint64_t>(*job.rate / job.jobs * percent / 100, 1);
    };
    section.set("rate", fmt::format("{},{}", share(job.read_percent()), share(100 - job.read_percent())));
  }
  return group;
}

}  // namespace

std::string fio_equivalent(const Plan& plan) {
  std::string text = fmt::format(
      "; The workloads of `nfsordma compare`, release {}. Mount the export with the options of each side:\n",
      version());
  for (const PlannedSide& side : plan.sides) {
    text += fmt::format(";   {}\n", printable(side.spec.options.text()));
  }
  text +=
      "; Then run this on each mount, in turn, and remove the files that it leaves:\n;   fio "
      "--directory=EMPTY_DIRECTORY THIS_FILE\n";
  for (const Workload& workload : plan.workloads) {
    if (workload.is_metadata()) {
      text += fmt::format("\n; fio has no equal of the workload {}.\n", workload.name);
      continue;
    }
    fiojob::JobGroup group = plan.groups.contains(workload.name) ? trial::through_kernel(plan.groups.at(workload.name))
                                                                 : equivalent_of(workload);
    group.sections.front().set("stonewall", "1");
    text += "\n" + group.text({{"group_reporting", "1"}, {"lat_percentiles", "1"}});
  }
  return text;
}

}  // namespace nfsordma::compare
