#include "fiojob/result.h"

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

std::uint64_t count_in(const Json& count) { return decode<std::uint64_t>(count, "a count of fio's"); }

Duration milliseconds_in(const Json& count) {
  const std::uint64_t value = count_in(count);
  if (value >= 1ULL << 40) {  // 35 years. Not much more would overflow a Duration.
    throw cannot_test("fio gave a runtime of decades");
  }
  return std::chrono::milliseconds(value);
}

stats::Measurement direction_of(const Json& direction) {
  stats::Measurement measured{count_in(direction.at("io_bytes")), count_in(direction.at("total_ios")),
                              milliseconds_in(direction.at("runtime"))};
  const Json& latency = direction.at("lat_ns");
  const Json bins = latency.value("bins", direction.at("clat_ns").value("bins", Json::object()));
  std::uint64_t samples = 0;
  for (const auto& [nanoseconds, count] : bins.items()) {
    measured.histogram.from_ns.push_back(parse_number(nanoseconds).value_or(0));
    samples += measured.histogram.counts.emplace_back(count_in(count));
  }
  if (measured.operations > 0 && samples == 0) {
    throw bad_input("the job ended within its ramp_time, so fio timed nothing", "Add time_based, or remove ramp_time.");
  }
  measured.histogram.sum_ns = static_cast<std::uint64_t>(
      std::clamp(latency.at("mean").get<double>() * static_cast<double>(samples), 0.0, 1e19));
  measured.histogram.max_ns = count_in(latency.at("max"));
  return measured;
}

// Of jobs that run side by side.
class Sum {
 public:
  void add(stats::Measurement part, Duration start) {
    if (part.operations > 0 || part.elapsed > 0s) {
      first_start_ = std::min(first_start_.value_or(start), start);
      part.elapsed += start;
      all_.overlay(part);
    }
  }

  stats::Measurement total() const {
    stats::Measurement total = all_;
    total.elapsed -= first_start_.value_or(0s);
    return total;
  }

 private:
  stats::Measurement all_;
  std::optional<Duration> first_start_;
};

Result sum_of(const Json& version, const Json& jobs, const std::vector<Duration>& starts) {
  Sum all;
  Sum reads;
  Sum writes;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const Json& job = jobs.at(index);
    const Duration start = index < starts.size() ? starts[index] : 0s;
    for (const auto& [sum, key] : {std::pair{&reads, "read"}, {&writes, "write"}}) {
      const stats::Measurement part = direction_of(job.at(key));
      sum->add(part, start);
      all.add(part, start);
    }
    // A verifying job reads after it has written.
    all.add({.elapsed = milliseconds_in(job.at("job_runtime"))}, start);
  }
  Result result{version.get<std::string>(), {all.total(), writes.total().bytes}};
  if (reads.total().operations > 0 && writes.total().operations > 0) {
    result.reads = reads.total();
    result.writes = writes.total();
  }
  return result;
}

// fio prints its notes before the object.
std::size_t start_of_object(std::string_view output) {
  return output.starts_with('{') ? 0 : std::min(output.find("\n{"), output.size());
}

Error unreadable_output(const Json::exception& error) {
  return cannot_test(std::string("cannot read what fio printed: ") + error.what());
}

}  // namespace

Output parts_of(std::string_view output) {
  const std::size_t start = start_of_object(output);
  const std::size_t brace = output.find("\n}\n", start);
  const std::size_t end = brace == std::string_view::npos ? output.size() : brace + 2;
  return {std::string(trim(output.substr(start, end - start))) + "\n",
          std::string(output.substr(0, start)).append(output.substr(end))};
}

Result parse_result(std::string_view output, const std::vector<Duration>& starts) {
  try {
    const Json json = Json::parse(parts_of(output).json);
    return sum_of(json.at("fio version"), json.at("jobs"), starts);
  } catch (const Json::exception& error) {
    throw unreadable_output(error);
  }
}

ClientOutput::ClientOutput(std::string_view output, const std::string& errors)
    : json_(Json::parse(output.substr(start_of_object(output)), nullptr, false)) {
  std::vector<std::string> remarks{errors};
  for (const std::string_view line :
       split(output.substr(0, std::min<std::size_t>(start_of_object(output), 4_KiB)), '\n')) {
    // Each server's lines start with its host name, which is that of a private mount.
    add_once(remarks, std::string(trim(line.starts_with('<') ? split_once(line, '>').second : line)));
  }
  std::erase(remarks, "");
  remarks_ = join(remarks, "; ").substr(0, 600);  // They go into a one-line error.
}

Result ClientOutput::result_of(const std::string& socket, const std::vector<Duration>& starts) const {
  const auto failure = [&](int code) {
    return Error(Exit::failed, "fio failed: " + (remarks_.empty() ? "it gave no result" : remarks_), {}, code);
  };
  if (!json_.is_object()) {
    throw failure(0);
  }
  try {
    Json jobs = Json::array();
    for (const Json& job : json_.at("client_stats")) {
      // The name of the sum has a space, which none of ours has.
      if (job.at("hostname") == socket && job.at("jobname") != "All clients") {
        if (const int code = decode<int>(job.at("error"), "fio's error"); code != 0) {
          throw failure(code);
        }
        jobs.push_back(job);
      }
    }
    if (jobs.size() != starts.size()) {
      throw failure(0);
    }
    return sum_of(json_.at("fio version"), jobs, starts);
  } catch (const Json::exception& error) {
    throw unreadable_output(error);
  }
}

}  // namespace nfsordma::fiojob
