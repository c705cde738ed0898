#include "compare/workloads.h"

#include <map>

#include <fmt/format.h>

#include "base/enum.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::compare {
namespace {

constexpr std::uint64_t small_file_size = 4_KiB;
constexpr std::uint64_t most_small_files = 20'000;

// Under a cap every side moves the same, and only the time that it takes can differ.
Metric metric_for(const workload::Job& job, bool moves_bulk) {
  if (job.rate) {
    return Metric::latency_p50;
  }
  return moves_bulk ? Metric::bytes_per_second : Metric::ops_per_second;
}

workload::Pattern pattern_of(const fiojob::Section& section, bool is_random) {
  using enum workload::Pattern;
  if (section.reads() && section.writes()) {
    return randrw;
  }
  if (section.writes()) {
    return is_random ? randwrite : write;
  }
  return is_random ? randread : read;
}

Error no_such_workload(const std::string& name) {
  return bad_input(
      fmt::format("there is no workload '{}'", name),
      fmt::format(
          "Write PATTERN-SIZE[-depthN][-buffered] with a PATTERN of {}, as in randread-8k-depth32. Or create, stat or "
          "remove. Or a group: core, sizes, depths, buffered, metadata.",
          choices<workload::Pattern>()));
}

Workload io_workload(const std::string& name, workload::Job job) {
  const auto parts = split(name, '-');
  const auto pattern = from_name<workload::Pattern>(parts.front());
  const auto size = parts.size() > 1 ? parse_size(parts[1]) : std::nullopt;
  if (!pattern || !size) {
    throw no_such_workload(name);
  }
  job.pattern = *pattern;
  job.block_size = *size;
  job.mix_read_percent = job.pattern == workload::Pattern::randrw ? 70 : job.mix_read_percent;
  job.buffered = parts.back() == "buffered";
  const unsigned direct_depth = job.is_random() ? 16 : 8;
  job.depth = job.buffered ? 1 : direct_depth;
  for (const std::string_view part : std::span(parts).subspan(2, parts.size() - (job.buffered ? 3 : 2))) {
    const auto depth = part.starts_with("depth") ? parse_number(part.substr(5)) : std::nullopt;
    if (!depth) {
      throw no_such_workload(name);
    }
    job.depth = static_cast<unsigned>(std::min<std::uint64_t>(*depth, UINT32_MAX));
    job.jobs = job.depth == 1 ? 1 : job.jobs;  // Depth 1 measures the latency of a lone request.
  }
  // A second pass, or one after a warm-up, would find its data in this host's cache.
  job.one_pass = job.buffered;
  job.warmup = job.buffered ? 0s : job.warmup;
  workload::validate(job);
  return {name, metric_for(job, job.block_size >= 64_KiB || !job.is_random()), job};
}

}  // namespace

std::vector<std::string> expand_workload(const std::string& name) {
  static const std::map<std::string, std::string_view> groups{
      {"core", "read-1m write-1m randread-4k randwrite-4k randread-4k-depth1 randwrite-4k-depth1"},
      {"sizes", "read-4k read-16k read-64k read-256k read-1m write-4k write-16k write-64k write-256k write-1m"},
      {"depths", "randread-4k-depth1 randread-4k-depth4 randread-4k randread-4k-depth64"},
      {"buffered", "read-1m-buffered write-1m-buffered"},
      {"metadata", "create stat remove"}};
  const auto members = groups.contains(name) ? words(groups.at(name)) : std::vector<std::string_view>{name};
  return {members.begin(), members.end()};
}

Workload workload_named(const std::string& name, const workload::Job& base) {
  const auto kind = from_name<record::WorkloadKind>(name);
  if (!kind || kind == record::WorkloadKind::io || kind == record::WorkloadKind::fio) {
    return io_workload(name, base);
  }
  const workload::Job job{
      .pattern = kind == record::WorkloadKind::stat ? workload::Pattern::read : workload::Pattern::write,
      .block_size = small_file_size,
      .depth = 1,
      .file_size = std::min(base.file_size * base.jobs, most_small_files * small_file_size),
      .time = base.time,
      .warmup = 0s,
      .buffered = true,
      .rate = base.rate};
  return {name, metric_for(job, false), job, *kind};
}

// `job` only describes the group's first section, for reports. What runs is the text in `fio_job`.
Workload workload_of(const fiojob::JobGroup& group) {
  const fiojob::Section& first = group.sections.front();
  const bool is_random = first.value("rw").value_or("").starts_with("rand");
  workload::Job job{
      .pattern = pattern_of(first, is_random),
      .mix_read_percent = first.mix_read_percent(),
      .block_size = first.block_size(),
      .depth = first.number("iodepth"),
      .jobs = group.jobs(),
      .file_size = first.size("size") > 0 ? first.size("size") : first.size("filesize") * first.file_count(),
      .time = group.time().value_or(0s),
      .warmup = 0s,
      .buffered = !group.is_direct(),
      .verify = first.is_on("verify"),
      .rate = group.rate(),
      .sync = first.is_on("sync")};
  return {.name = "fio:" + group.name(),
          .metric = metric_for(job, job.block_size >= 64_KiB || !is_random),
          .job = job,
          .kind = record::WorkloadKind::fio,
          .clients = {group.uses_our_engine() ? target::ClientKind::native : target::ClientKind::kernel},
          .fio_job = group.text()};
}

fiojob::JobGroup job_group_of(const workload::Job& job, target::ClientKind client, std::uint64_t seed,
                              bool whole_file) {
  const std::uint64_t blocks = job.file_size / job.block_size;
  const std::uint64_t used = job.is_random() || whole_file ? blocks : (blocks + 1) / 2;
  return {{{"load",
            {{"ioengine", client == target::ClientKind::native ? fiojob::our_engine : "libaio"},
             {"filename_format", "data.$jobnum"},
             {"allow_file_create", "0"},
             {"fallocate", "none"},
             {"direct", "1"},
             {"rw", name_of(job.pattern)},
             {"rwmixread", std::to_string(job.read_percent())},
             {"bs", std::to_string(job.block_size)},
             {"iodepth", std::to_string(job.depth)},
             {"numjobs", std::to_string(job.jobs)},
             {"offset", std::to_string(seed % (blocks - used + 1) * job.block_size)},
             {"size", std::to_string(used * job.block_size)},
             {"randseed", std::to_string(seed % UINT32_MAX + 1)},
             {"time_based", "1"},
             {"runtime", fmt::format("{}ms", job.time / 1ms)},
             {"end_fsync", job.writes() ? "1" : "0"}}}}};
}

}  // namespace nfsordma::compare
