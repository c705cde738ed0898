#include "fiojob/sizes.h"

#include <map>

#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

constexpr unsigned most_followed = 16;  // Of a section's jobs, and of each one's files. The rest are like those.

std::vector<std::string> files_of(const Section& section, unsigned job) {
  const std::string files = replace_all(section.files(), "$jobnum", std::to_string(job));
  const auto listed = split(files, ':');
  std::vector<std::string> names;
  for (unsigned file = 0; file < std::min(section.file_count(), most_followed); ++file) {
    names.push_back(replace_all(listed[file % listed.size()], "$filenum", std::to_string(file)));
  }
  return names;
}

// The size of each file that some section gives one.
class KnownSizes {
 public:
  explicit KnownSizes(const std::vector<Section>& sections) {
    for (const Section& section : sections) {
      for (unsigned job = 0; job < std::min(section.number("numjobs"), most_followed); ++job) {
        for (const std::string& name : files_of(section, job)) {
          sizes_[name] = std::max(sizes_[name], section.extent() / section.file_count());
        }
      }
    }
  }

  // Of one job's files together. 0 if none has one.
  double of(const Section& section) const {
    double largest = 0;
    for (const std::string& name : files_of(section, 0)) {
      largest = std::max(largest, sizes_.at(name));
    }
    return largest * section.file_count();
  }

 private:
  std::map<std::string, double> sizes_;
};

// In whole blocks.
void resolve_percentage(Section& section, const std::string& key, double whole) {
  if (const std::string value = section.value(key).value_or(""); value.ends_with('%')) {
    const std::uint64_t block = section.block_size();
    const double bytes = whole * static_cast<double>(parse_number(split_once(value, '%').first).value_or(0)) / 100;
    const std::uint64_t blocks = static_cast<std::uint64_t>(std::min(bytes, 1e15)) / block;
    section.set(key, std::to_string(std::max<std::uint64_t>(blocks, key.starts_with("offset") ? 0 : 1) * block));
  }
}

}  // namespace

void settle_sizes(std::vector<Section>& sections, std::uint64_t assumed) {
  const KnownSizes known(sections);
  for (Section& section : sections) {
    const double count = section.file_count();
    const double given = known.of(section);
    const double least = count * static_cast<double>(section.block_size());
    const double whole = given > 0 ? given : std::max(static_cast<double>(assumed), least);
    section.is_size_assumed = given == 0;
    resolve_percentage(section, "offset", whole / count);
    resolve_percentage(section, "offset_increment", whole / count);
    resolve_percentage(section, "size", whole);
    if (section.extent() == 0) {
      const double rest = whole - count * static_cast<double>(section.size("offset"));
      section.set("size", std::to_string(static_cast<std::uint64_t>(std::min(rest >= least ? rest : whole, 1e15))));
    }
    resolve_percentage(section, "io_size",
                       section.size("size") > 0 ? static_cast<double>(section.size("size")) : whole);
  }
}

}  // namespace nfsordma::fiojob
