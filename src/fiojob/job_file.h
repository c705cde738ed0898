#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

// An admin's fio job, read and checked here, and written anew for fio. fio never sees the admin's text, so it cannot
// read it otherwise than we did.
namespace nfsordma::fiojob {

// What fio names the files of a job that does not say.
inline constexpr const char* default_format = "$jobname.$jobnum.$filenum";

using Options = std::vector<std::pair<std::string, std::string>>;

// With the global options that come before it, under their main names.
struct Section {
  std::string name;
  Options options;
  Options logs;  // With their options. A log's value is a plain name, or empty.
  bool is_size_assumed = false;

  std::optional<std::string> value(std::string_view key) const;
  bool is_on(std::string_view key) const;
  unsigned number(std::string_view key) const;     // 1 if it is absent.
  std::uint64_t size(std::string_view key) const;  // 0 if it is absent, or a percentage. Of a range, the upper end.
  Duration time(std::string_view key) const;       // 0 if it is absent.
  std::string files() const;                       // Their names, or the pattern of them.
  unsigned file_count() const;                     // Of each of its jobs.
  // How far one job's files reach together, or all jobs' where they share them. 0 if it gives no size. In floating
  // point, because sums and products of absurd sizes overflow.
  double extent() const;
  bool reads() const;
  bool writes() const;
  unsigned mix_read_percent() const;
  std::uint64_t block_size() const;  // The largest, of its reads if it has any.
  // What `rate` or `rate_iops` allows each of its jobs, in bytes a second.
  std::optional<std::uint64_t> rate(bool of_writes) const;
  void set(const std::string& key, const std::string& value);
  void set_log(const std::string& key, const std::string& value);
  void remove(std::string_view key);

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("options", self.options);
  }
};

// The sections from one `stonewall` to the next, which run at once.
struct JobGroup {
  std::vector<Section> sections;

  std::string name() const;
  unsigned jobs() const;
  bool is_direct() const;
  bool uses_our_engine() const;
  std::optional<Duration> time() const;       // Nothing if it ends only when its work is done.
  std::optional<std::uint64_t> rate() const;  // Nothing unless all that it does is capped.
  std::vector<Duration> starts() const;       // When the timed part of each job begins.
  bool has_logs() const;
  JobGroup with_logs_in(const std::string& directory) const;

  // `extra` goes into every section.
  std::string text(const Options& extra = {}) const;

  static void fields(auto& self, auto& field) { field("sections", self.sections); }
};

struct JobFile {
  std::vector<JobGroup> groups;
  std::vector<std::string> notes;  // What was changed in it, in sentences.

  std::uint64_t space() const;
};

// What nfsordma's own engine is called in a Section.
inline constexpr const char* our_engine = "nfsordma";

}  // namespace nfsordma::fiojob
