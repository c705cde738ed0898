#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

// An admin's fio job, read and checked here, and written anew for fio. fio never sees the admin's text, so it cannot
// read it otherwise than we did.
namespace nfsordma::fiojob {

// With the global options that come before it, under their main names.
struct Section {
  std::string name;
  std::vector<std::pair<std::string, std::string>> options;

  std::optional<std::string> value(std::string_view key) const;
  bool is_on(std::string_view key) const;
  unsigned number(std::string_view key) const;  // 1 if it is absent.
  bool reads() const;
  bool writes() const;
  void set(const std::string& key, const std::string& value);
  void remove(std::string_view key);
};

// The sections from one `stonewall` to the next, which run at once.
struct Phase {
  std::vector<Section> sections;

  std::string name() const;
  bool is_direct() const;
  bool uses_our_engine() const;
  std::optional<Duration> time() const;  // Nothing if it ends only when its work is done.

  // `extra` goes into every section.
  std::string text(const std::vector<std::pair<std::string, std::string>>& extra = {}) const;
};

struct JobFile {
  std::vector<Phase> phases;

  std::uint64_t space() const;
};

// What nfsordma's own engine is called in a Section.
inline constexpr const char* our_engine = "nfsordma";

// Expands includes and variables, and refuses, with file and line, whatever is not known to stay inside one folder.
JobFile read_job_file(const std::string& path);

}  // namespace nfsordma::fiojob
