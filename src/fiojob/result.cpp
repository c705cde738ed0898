#include "fiojob/result.h"

#include "base/json.h"

namespace nfsordma::fiojob {
namespace {

stats::Measurement direction_of(const Json& direction) {
  stats::Measurement measured{direction.at("io_bytes").get<std::uint64_t>(),
                              direction.at("total_ios").get<std::uint64_t>(),
                              std::chrono::milliseconds(direction.at("runtime").get<std::int64_t>())};
  const Json& latency = direction.at("lat_ns");
  const Json bins = latency.value("bins", direction.at("clat_ns").value("bins", Json::object()));
  std::uint64_t samples = 0;
  for (const auto& [nanoseconds, count] : bins.items()) {
    measured.histogram.from_ns.push_back(parse_number(nanoseconds).value_or(0));
    samples += measured.histogram.counts.emplace_back(count.get<std::uint64_t>());
  }
  if (measured.operations > 0 && samples == 0) {
    throw bad_input("the job ended within its ramp_time, so fio timed nothing",
                    "Add time_based, or take ramp_time out.");
  }
  measured.histogram.sum_ns =
      static_cast<std::uint64_t>(latency.at("mean").get<double>() * static_cast<double>(samples));
  measured.histogram.max_ns = latency.at("max").get<std::uint64_t>();
  return measured;
}

}  // namespace

Result parse_result(std::string_view output) {
  try {
    // fio prints its notes before the object.
    const Json json =
        Json::parse(output.substr(output.starts_with('{') ? 0 : std::min(output.find("\n{"), output.size())));
    Result result{json.at("fio version").get<std::string>()};
    for (const Json& job : json.at("jobs")) {
      const stats::Measurement written = direction_of(job.at("write"));
      result.tally.bytes_written += written.bytes;
      result.tally.measured.overlay(written);
      result.tally.measured.overlay(direction_of(job.at("read")));
      // A verifying job reads after it has written.
      result.tally.measured.overlay({.elapsed = std::chrono::milliseconds(job.at("job_runtime").get<std::int64_t>())});
    }
    return result;
  } catch (const Json::exception& error) {
    throw cannot_test(std::string("cannot read what fio printed: ") + error.what());
  }
}

}  // namespace nfsordma::fiojob
