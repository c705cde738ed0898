#include "fiojob/file_names.h"

#include <filesystem>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

constexpr std::size_t longest_path = 4096;
constexpr std::size_t longest_name = 200;  // A keyword may grow, and a file system takes 255.
constexpr std::size_t most_directories = 1024;

std::string tidied(const std::string& path) {
  if (path.size() > longest_path) {
    throw bad_input(fmt::format("has a path of more than {} characters", longest_path), "Shorten it.");
  }
  return std::filesystem::path(path).lexically_normal();
}

bool is_plain(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// As in a URL. To fio, a name that is only a dash means standard input.
std::string escaped(std::string_view text, bool starts_name) {
  std::string safe;
  for (const char letter : text) {
    const bool stays = is_plain(letter) || ((letter == '.' || letter == '-') && !(starts_name && safe.empty()));
    safe += stays ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return safe;
}

}  // namespace

std::vector<std::string> paths_in(const std::string& list) {
  std::vector<std::string> paths;
  bool goes_on = false;
  for (const std::string_view part : split(list, ':')) {
    if (goes_on) {
      paths.back().back() = ':';
      paths.back() += part;
    } else if (!part.empty()) {
      paths.emplace_back(part);
    }
    goes_on = part.ends_with('\\');
  }
  return paths;
}

std::string plain_name(const std::string& name) {
  std::string plain = name.substr(0, 64);
  std::replace_if(plain.begin(), plain.end(), [](char letter) { return !is_plain(letter) && letter != '-'; }, '_');
  return plain;
}

// The first directory's files keep their names. Only the others' have a plus.
std::string FileNames::in_directory(const std::string& directory, const std::string& name) {
  if (name.empty()) {
    throw bad_input("names a directory where a file must be", "Add the name of a file.");
  }
  if (name.size() > longest_name || directories_.size() > most_directories) {
    throw bad_input(fmt::format("makes a file name of more than {} characters, or has more than {} directories",
                                longest_name, most_directories),
                    "Use shorter or fewer names.");
  }
  add_once(directories_, directory);
  const auto place = std::find(directories_.begin(), directories_.end(), directory) - directories_.begin();
  return place == 0 ? name : fmt::format("{}+{}", place + 1, name);
}

std::string FileNames::of_file(const std::string& path) {
  const std::string tidy = tidied(path);
  return in_directory(parent_of(tidy), escaped(name_of_file(tidy), true));
}

std::string FileNames::of_format(const std::string& format, const std::string& job_name) {
  // fio takes its keywords in any case. $clientuid is the same for all the jobs of one scratch directory.
  const std::vector<std::pair<std::string, std::string>> keywords{
      {"$jobname", job_name}, {"$jobnum", "$jobnum"}, {"$filenum", "$filenum"}, {"$clientuid", "client"}};
  std::string text;
  const std::string lower = lower_case(format);
  for (std::size_t at = 0; at < format.size() && text.size() <= longest_path;) {
    const auto* found = first_of(
        keywords, [&](const auto& each) { return std::string_view(lower).substr(at).starts_with(each.first); });
    text += found == nullptr ? format.substr(at, 1) : found->second;
    at += found == nullptr ? 1 : found->first.size();
  }
  text = tidied(text);
  const std::string fixed = text.substr(0, std::min(text.find("$jobnum"), text.find("$filenum")));
  const std::string name = escaped(text.substr(fixed.rfind('/') + 1), true);
  return in_directory(parent_of(fixed),
                      replace_all(replace_all(name, "%24jobnum", "$jobnum"), "%24filenum", "$filenum"));
}

std::vector<std::string> FileNames::directories() const {
  std::vector<std::string> named = directories_;
  std::erase(named, ".");
  return named;
}

}  // namespace nfsordma::fiojob
