#pragma once

#include <string>

#include "base/json.h"
#include "workload/worker.h"

namespace nfsordma::fiojob {

struct Result {
  std::string version;  // "fio-3.33"
  workload::Tally tally;
  std::optional<stats::Measurement> reads;  // These two only if it has both.
  std::optional<stats::Measurement> writes;

  static void fields(auto& self, auto& field) {
    field("version", self.version);
    field("measured", self.tally.measured);
    field("written_bytes", self.tally.bytes_written);
    field.added("reads", self.reads);
    field.added("writes", self.writes);
  }
};

// What fio printed, in its two formats.
struct Output {
  std::string json;
  std::string text;
};

Output parts_of(std::string_view output);

// From --output-format=json+, with lat_percentiles=1 and no group_reporting. All of its jobs count as one, from the
// first of their starts to the last of their ends.
Result parse_result(std::string_view output, const std::vector<Duration>& starts = {});

// The same from fio's client, which lists the jobs of all its servers.
class ClientOutput {
 public:
  ClientOutput(std::string_view output, const std::string& errors);

  // Throws, with what fio said, unless a job for each start ended well on the server at that socket.
  Result result_of(const std::string& socket, const std::vector<Duration>& starts) const;

 private:
  Json json_;
  std::string remarks_;
};

}  // namespace nfsordma::fiojob
