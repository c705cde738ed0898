#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

// An admin's fio job, read and checked here, and written anew for fio. fio never sees the admin's text, so it cannot
// read it otherwise than we did.
namespace nfsordma::fiojob {

inline constexpr std::array<std::string_view, 5> size_options{"size", "io_size", "filesize", "offset",
                                                              "offset_increment"};

using Options = std::vector<std::pair<std::string, std::string>>;

// With the global options that come before it, under their main names.
struct Section {
  std::string name;
  Options options;

  std::optional<std::string> value(std::string_view key) const;
  bool is_on(std::string_view key) const;
  unsigned number(std::string_view key) const;                    // 1 if it is absent.
  std::optional<std::uint64_t> size(std::string_view key) const;  // 0 if it is absent. Of a range, the upper end.
  bool reads() const;
  bool writes() const;
  std::uint64_t block_size() const;  // Of reads.
  // What `rate` or `rate_iops` allows each of its jobs, in bytes a second.
  std::optional<std::uint64_t> rate(bool of_writes) const;
  void set(const std::string& key, const std::string& value);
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

  // `extra` goes into every section.
  std::string text(const Options& extra = {}) const;

  static void fields(auto& self, auto& field) { field("sections", self.sections); }
};

struct JobFile {
  std::vector<JobGroup> groups;

  std::uint64_t space() const;
};

// What nfsordma's own engine is called in a Section.
inline constexpr const char* our_engine = "nfsordma";

// Expands includes and variables, and refuses, with file and line, whatever is not known to stay inside one directory.
JobFile read_job_file(const std::string& path);

}  // namespace nfsordma::fiojob
