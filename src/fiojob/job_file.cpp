#include "fiojob/job_file.h"

#include <map>

#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/file_names.h"

namespace nfsordma::fiojob {
namespace {

bool is_log(const Options::value_type& option) { return option.first.starts_with("write_"); }

}  // namespace

std::optional<std::string> Section::value(std::string_view key) const {
  const auto* found = first_of(options, [&](const auto& option) { return option.first == key; });
  return found == nullptr ? std::nullopt : std::optional(found->second);
}

bool Section::is_on(std::string_view key) const { return !is_one_of(value(key).value_or("0"), {"0", "none"}); }

unsigned Section::number(std::string_view key) const {
  return static_cast<unsigned>(parse_number(value(key).value_or("1")).value_or(1));
}

std::uint64_t Section::size(std::string_view key) const {
  const std::string text = value(key).value_or("0");
  return parse_size(text.substr(text.find_last_of("-:") + 1)).value_or(0);
}

Duration Section::time(std::string_view key) const { return parse_duration(value(key).value_or("0")).value_or(0s); }

std::string Section::files() const {
  return value("filename")
      .value_or(replace_all(value("filename_format").value_or(default_format), "$jobname", plain_name(name)));
}

unsigned Section::file_count() const {
  return value("filename") ? static_cast<unsigned>(split(files(), ':').size()) : number("nrfiles");
}

double Section::extent() const {
  const auto bytes = [&](const char* key) { return static_cast<double>(size(key)); };
  if (size("filesize") > 0 || size("size") == 0) {
    return bytes("filesize") * file_count();  // Any offset lies within it.
  }
  return bytes("size") + (bytes("offset") + bytes("offset_increment") * (number("numjobs") - 1)) * file_count();
}

bool Section::reads() const { return mentions(value("rw").value_or("read"), {"read", "rw"}); }
bool Section::writes() const { return mentions(value("rw").value_or("read"), {"write", "rw"}); }

// The later of the two counts.
unsigned Section::mix_read_percent() const {
  std::uint64_t percent = 50;
  for (const auto& [key, value] : options) {
    const auto given = std::min<std::uint64_t>(parse_number(split_once(value, '%').first).value_or(50), 100);
    if (key.starts_with("rwmix")) {
      percent = key == "rwmixread" ? given : 100 - given;
    }
  }
  return static_cast<unsigned>(percent);
}

std::uint64_t Section::block_size() const {
  const std::string text =
      replace_all(value("bssplit").value_or(value("bsrange").value_or(value("bs").value_or(""))), "-", ":");
  const auto directions = split(text, ',');
  std::uint64_t largest = 0;
  for (const std::string_view each :
       split(directions[!reads() && directions.size() > 1 && !directions[1].empty() ? 1 : 0], ':')) {
    largest = std::max(largest, parse_size(split_once(each, '/').first).value_or(0));
  }
  return largest > 0 ? largest : 4_KiB;
}

std::optional<std::uint64_t> Section::rate(bool of_writes) const {
  for (const auto& [key, unit] : {std::pair{"rate", std::uint64_t{1}}, {"rate_iops", block_size()}}) {
    const std::string text = value(key).value_or("");
    const auto parts = split(text, ',');  // One for both directions, or one for each.
    if (const auto limit = parse_size(parts[of_writes && parts.size() > 1 ? 1 : 0]); limit > 0U) {
      return *limit * unit;
    }
  }
  return std::nullopt;
}

void Section::set(const std::string& key, const std::string& value) {
  remove(key);
  options.emplace_back(key, value);
}

void Section::set_log(const std::string& key, const std::string& value) {
  std::erase_if(logs, [&](const auto& option) { return option.first == key; });
  logs.emplace_back(key, value);
}

void Section::remove(std::string_view key) {
  std::erase_if(options, [&](const auto& option) { return option.first == key; });
}

std::string JobGroup::name() const {
  std::vector<std::string> all;
  for (const Section& section : sections) {
    add_once(all, section.name);
  }
  return join(all, "+");
}

unsigned JobGroup::jobs() const {
  unsigned count = 0;
  for (const Section& section : sections) {
    count += section.number("numjobs");
  }
  return count;
}

bool JobGroup::is_direct() const {
  return uses_our_engine() || all_of(sections, [](const Section& each) { return each.is_on("direct"); });
}

bool JobGroup::uses_our_engine() const { return sections.front().value("ioengine") == our_engine; }

std::optional<Duration> JobGroup::time() const {
  Duration longest{};
  for (const Section& section : sections) {
    if (section.time("runtime") == 0s) {
      return std::nullopt;
    }
    longest = std::max(longest, section.time("startdelay") + section.time("ramp_time") + section.time("runtime"));
  }
  return longest;
}

std::optional<std::uint64_t> JobGroup::rate() const {
  std::uint64_t total = 0;
  for (const Section& section : sections) {
    const std::optional<std::uint64_t> reading = section.reads() ? section.rate(false) : 0;
    const std::optional<std::uint64_t> writing = section.writes() ? section.rate(true) : 0;
    if (!reading || !writing) {
      return std::nullopt;
    }
    total += (*reading + *writing) * section.number("numjobs");
  }
  return total;
}

std::vector<Duration> JobGroup::starts() const {
  std::vector<Duration> all;
  for (const Section& section : sections) {
    all.insert(all.end(), section.number("numjobs"), section.time("startdelay") + section.time("ramp_time"));
  }
  return all;
}

bool JobGroup::has_logs() const {
  return any_of(sections, [](const Section& section) { return any_of(section.logs, is_log); });
}

JobGroup JobGroup::with_logs_in(const std::string& directory) const {
  JobGroup group = *this;
  for (Section& section : group.sections) {
    for (const auto& log : section.logs) {
      const auto& [key, value] = log;
      const std::string name = value.empty() ? plain_name(section.name) : value;
      section.set(key, is_log(log) ? fmt::format("{}/{}", directory, name) : value);
    }
  }
  return group;
}

std::string JobGroup::text(const Options& extra) const {
  std::string text;
  for (Section section : sections) {
    for (const auto& [key, value] : extra) {
      section.set(key, value);
    }
    // An engine's own options are known only after it.
    std::stable_partition(section.options.begin(), section.options.end(),
                          [](const auto& option) { return option.first == "ioengine"; });
    text += fmt::format("[{}]\n", plain_name(section.name));
    for (const auto& [key, value] : section.options) {
      // A list of files may be longer than fio takes in one line.
      const std::string lines =
          key == "filename" && value.size() > 4000 ? replace_all(value, ":", "\nfilename=") : value;
      text += value.empty() ? key + "\n" : fmt::format("{}={}\n", key, lines);
    }
  }
  return text;
}

std::uint64_t JobFile::space() const {
  std::map<std::string, double> by_name;  // Sections that name the same files share their space.
  for (const JobGroup& group : groups) {
    for (const Section& section : group.sections) {
      double& most = by_name[section.files()];
      most =
          std::max(most, section.extent() * (mentions(section.files(), {"$jobnum"}) ? section.number("numjobs") : 1));
    }
  }
  double total = 0;
  for (const auto& [name, bytes] : by_name) {
    total += bytes;
  }
  return static_cast<std::uint64_t>(std::min(total, 1e18));
}

}  // namespace nfsordma::fiojob
