#include "fiojob/tuning.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/options.h"

namespace nfsordma::fiojob {
namespace {

void shrink(Section& section, double share) {
  for (const auto& [key, value] : Options(section.options)) {
    if (const auto bytes = section.size(key); bytes > 0 && find_option(key)->treatment == Treatment::size) {
      const auto scaled = static_cast<std::uint64_t>(static_cast<double>(bytes) * share);
      // Rounded down to a whole unit, but never to less than one block.
      const std::uint64_t unit = std::max(scaled >= 1_MiB ? 1_MiB : 4_KiB, section.block_size());
      section.set(key, std::to_string(std::min(bytes, std::max(scaled / unit * unit, unit))));
    }
  }
}

void limit_time(Section& section, Duration time) {
  if (section.time("runtime") > 0s && section.time("runtime") <= time) {
    return;
  }
  section.set("runtime", fmt::format("{}ms", time / 1ms));
  // So that a ramp and a delay each add at most a fifth to the time that was allowed.
  for (const char* key : {"ramp_time", "startdelay"}) {
    if (section.time(key) > time / 5) {
      section.set(key, fmt::format("{}ms", time / 5 / 1ms));
    }
  }
}

void limit_rate(Section& section, std::uint64_t rate) {
  const auto least = [&](bool of_writes) { return std::min(rate, section.rate(of_writes).value_or(rate)); };
  section.set("rate", fmt::format("{},{}", least(false), least(true)));
  section.remove("rate_iops");
}

}  // namespace

void apply_caps(JobFile& job, const Caps& caps) {
  const std::uint64_t space = job.space();
  // A job that only verifies needs all that another was to write.
  const bool is_read_back = any_of(job.groups, [](const JobGroup& group) {
    return any_of(group.sections, [](const Section& each) { return each.is_on("verify") && !each.writes(); });
  });
  for (JobGroup& group : job.groups) {
    std::uint64_t streams = 0;  // fio's rate is for each job and direction.
    for (const Section& section : group.sections) {
      streams += section.number("numjobs") * (section.reads() && section.writes() ? 2U : 1U);
    }
    for (Section& section : group.sections) {
      if (caps.space && space > *caps.space) {
        shrink(section, static_cast<double>(*caps.space) / static_cast<double>(space));
      }
      if (caps.time && (!is_read_back || !section.writes() || section.is_on("time_based"))) {
        limit_time(section, *caps.time);
      }
      if (caps.rate) {
        limit_rate(section, std::max<std::uint64_t>(*caps.rate / streams, 1));
      }
    }
  }
  if (caps.space && job.space() > *caps.space) {
    throw bad_input(
        fmt::format("the job needs {} even when each file is scaled down to one block, but --size allows it only {}",
                    format_bytes(job.space()), format_bytes(*caps.space)),
        "Raise --size, or give the job fewer files.");
  }
}

std::vector<std::string> doubts_about(const JobGroup& group) {
  std::vector<std::string> doubts;
  for (const Section& section : group.sections) {
    if (section.is_size_assumed) {
      doubts.push_back(fmt::format("The job [{}] gives no size in bytes, so it works on {}. --size changes that.",
                                   section.name, format_bytes(section.size("size"))));
    }
    const bool is_flushed = any_of(std::array{"end_fsync", "fsync", "fdatasync", "fsync_on_close", "sync"},
                                   [&](const char* key) { return section.is_on(key); });
    if (!section.is_on("direct") && !group.uses_our_engine() && (section.reads() || !is_flushed)) {
      doubts.push_back(fmt::format("The job [{}] measures this host's cache: {}. Add direct=1.", section.name,
                                   section.reads() ? "its reads are buffered"
                                                   : "its writes are buffered, and timed only until they are copied"));
    }
    if (const std::string engine = section.value("ioengine").value_or("psync");
        section.number("iodepth") > 1 && (mentions(engine, {"sync"}) || engine == "mmap")) {
      doubts.push_back(
          fmt::format("The job [{}] runs at depth 1 whatever its iodepth, because {} waits for each request.",
                      section.name, engine));
    }
    if (section.number("iodepth") > 1 && section.value("ioengine") == "libaio" && !section.is_on("direct")) {
      doubts.push_back(fmt::format("The job [{}] runs at depth 1 whatever its iodepth, because libaio needs direct=1.",
                                   section.name));
    }
  }
  if (group.sections.size() > 1) {
    doubts.push_back(
        fmt::format("The jobs {} run at once and count as one, because no stonewall separates them.", group.name()));
  }
  return doubts;
}

}  // namespace nfsordma::fiojob
