#include "fiojob/sizes.h"

#include <map>

#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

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
  std::map<std::string, double> known;
  for (const Section& section : sections) {
    known[section.files()] = std::max(known[section.files()], section.extent());
  }
  for (Section& section : sections) {
    const double own = section.extent();
    const double count = section.file_count();
    const double given = own > 0 ? own : known[section.files()];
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
