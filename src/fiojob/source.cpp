#include "fiojob/source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/paste.h"
#include "fiojob/values.h"

namespace nfsordma::fiojob {
namespace {

// Far above any real job. They end a circle of includes, and keep a wrong file from filling the memory.
constexpr unsigned most_files = 64;
constexpr std::size_t most_sections = 1024;
constexpr std::size_t largest_job_file = 1_MiB;
constexpr std::size_t most_obstacles = 100;
constexpr std::size_t longest_quote = 60;

// Those of the program, and not of a job. They only change what fio prints, or how it runs.
constexpr std::string_view idle_switches = "minimal bandwidth-log append-terse warnings-fatal readonly";
constexpr std::string_view idle_flags =
    "output output-format terse-version eta eta-newline eta-interval status-interval alloc-size max-jobs debug "
    "idle-prof aux-path";

std::string shown_name(const std::string& path) { return path == "-" ? "standard input" : path; }

// It may be a pipe, as with <(...), and so has no size to look at first.
std::string text_of(const std::string& path) {
  const Fd file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(largest_job_file + 1, '\0');
  std::size_t size = 0;
  for (ssize_t got = 1; got > 0 && size < text.size(); size += static_cast<std::size_t>(got)) {
    got = file.get() < 0 ? -1 : ::read(file.get(), &text[size], text.size() - size);
    if (got < 0) {
      throw_if_interrupted();
      throw bad_input(os_error(errno, "read", shown_name(path)).what());
    }
  }
  text.resize(size);
  if (text.find('\0') != std::string::npos) {
    throw bad_input(shown_name(path) + " is not plain text", "Save it as UTF-8, not UTF-16.");
  }
  if (size > largest_job_file) {
    throw bad_input(shown_name(path) + " is larger than 1 MiB, which no job file is");
  }
  text.erase(0, text.starts_with("\xef\xbb\xbf") ? 3 : 0);  // The byte order mark of UTF-8.
  return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
}

bool has_section_line(const std::string& text) {
  return any_of(split(text, '\n'), [](std::string_view line) {
    const std::string_view code = trim(line.substr(0, line.find_first_of(";#")));
    return code.starts_with('[') && code.ends_with(']');
  });
}

class Source {
 public:
  explicit Source(Obstacles& obstacles) : obstacles_(obstacles) {}

  void read_job(const std::string& path) {
    const std::string text = text_of(path);
    if (const Paste paste = has_section_line(text) ? Paste() : read_paste(text); !paste.commands.empty()) {
      read_commands(paste, shown_name(path));
    } else {
      read_lines(path, text);
    }
  }

  void read_commands(const Paste& paste, const std::string& place) {
    for (const std::vector<std::string>& arguments : paste.commands) {
      const std::size_t first = sections_.size();
      read_arguments(arguments, place);
      sections_[first].starts_another_file = first > 0;
    }
    if (paste.has_more || paste.commands.size() > 1) {
      notes_.emplace_back(
          "Only the fio commands run, one after another, and nothing that comes before or between them.");
    }
  }

  void read_arguments(const std::vector<std::string>& command, const std::string& place) {
    std::vector<std::string> files;
    open_section({place}, "global");
    if (command.back().ends_with('\n')) {
      obstacles_.add({place, 0, std::string(trim(command.back()))}, "has quotes that are not closed", "Close them.");
    }
    for (std::size_t next = 0; next < command.size();) {
      const std::string& word = command[next++];
      if (word.size() < 2 || !word.starts_with('-')) {
        files.push_back(word);
        continue;
      }
      const auto [given, joined] = split_once(std::string_view(word).substr(word.starts_with("--") ? 2 : 1), '=');
      Setting setting{{place, 0, word}, spelled_out(given), std::string(joined)};
      const bool takes_value = find_option(setting.key) ? !is_switch(setting.key) : is_flag_with_value(setting.key);
      if (takes_value && !mentions(word, {"="}) && next < command.size()) {
        setting.value = command[next++];
        setting.line.text += " " + setting.value;
      }
      take_argument(setting);
    }
    for (const std::string& file : files) {
      const std::size_t first = sections_.size();
      has_section_ = false;
      if (!path_exists(file)) {
        obstacles_.add({place, 0, file}, "is neither an option nor a job file", "Correct it, or remove it.");
        continue;
      }
      read_lines(file, text_of(file));
      if (&file != files.data() && first < sections_.size()) {
        sections_[first].starts_another_file = true;
      }
    }
  }

  WrittenJob finish() {
    for (const Setting& choice : chosen_) {
      if (find_named(sections_, choice.value) == nullptr) {
        obstacles_.add(choice.line, "names no section of the job", "Correct the name.");
      }
    }
    std::erase_if(sections_, [&](const WrittenSection& section) {
      return !chosen_.empty() && section.name != "global" &&
             !any_of(chosen_, [&](const Setting& choice) { return choice.value == section.name; });
    });
    return {sections_, notes_};
  }

 private:
  static bool is_flag_with_value(const std::string& key) {
    return contains(words(idle_flags), key) || is_one_of(key, {"section", "client"});
  }

  // fio takes any start of a name that no other option has.
  static std::string spelled_out(std::string_view key) {
    if (const auto known = find_option(key)) {
      return known->name;
    }
    const auto meant = options_starting_with(key);
    return meant.size() == 1 && !is_flag_with_value(std::string(key)) ? meant.front() : std::string(key);
  }

  void take_argument(const Setting& setting) {
    if (setting.key == "name") {
      open_section(setting.line, setting.value.starts_with("global") ? "global" : setting.value);
    } else if (setting.key == "section") {
      chosen_.push_back(setting);
    } else if (setting.key == "client") {
      obstacles_.add(setting.line, "runs the job on another host", "Remove it, and give nfsordma --hosts.");
    } else if (!contains(words(idle_flags), setting.key) && !contains(words(idle_switches), setting.key)) {
      sections_.back().settings.push_back(setting);
    }
  }

  void read_lines(const std::string& path, const std::string& content) {
    if (++files_ > most_files) {
      throw bad_input(fmt::format("{} is included in a circle, or the job has more than {} files", path, most_files));
    }
    for (host::Line line : host::lines_of(shown_name(path), content)) {
      line.text = trim(std::string_view(line.text).substr(0, line.text.find_first_of(";#")));
      const auto [key, value] = split_once(line.text, '=');
      if (line.text.starts_with('[')) {
        if (!line.text.ends_with(']')) {
          obstacles_.add(line, "has no closing bracket", "Write [NAME].");
        }
        open_section(line, std::string(trim(split_once(std::string_view(line.text).substr(1), ']').first)));
      } else if (line.text.starts_with("include ")) {
        include(line, path);
      } else if (!line.text.empty()) {
        if (!has_section_) {
          obstacles_.add(line, "comes before any section", "Put [global] above it.");
          open_section(line, "global");
        }
        sections_.back().settings.push_back({line, std::string(trim(key)), std::string(trim(value))});
      }
    }
  }

  void include(const host::Line& line, const std::string& from) {
    const std::string name = with_variables(trim(split_once(line.text, ' ').second));
    const std::string path = name.starts_with('/') || path_exists(name) ? name : parent_of(from) + "/" + name;
    if (struct stat status{}; ::stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) {
      obstacles_.add(line, "names no regular file", "Correct the name.");
    } else {
      read_lines(path, text_of(path));
    }
  }

  void open_section(const host::Line& line, const std::string& name) {
    if (sections_.size() == most_sections) {
      throw bad_input(fmt::format("{}: a job may have at most {} sections", line.where(), most_sections));
    }
    if (name.empty()) {
      obstacles_.add(line, "has no name", "Give the job one.");
    }
    sections_.push_back({line, name});
    has_section_ = true;
  }

  Obstacles& obstacles_;
  std::vector<WrittenSection> sections_;
  std::vector<std::string> notes_;
  std::vector<Setting> chosen_;  // With --section.
  bool has_section_ = false;     // In the present job file.
  unsigned files_ = 0;
};

}  // namespace

void Obstacles::add(const host::Line& line, const std::string& problem, const std::string& fix) {
  const std::string quote = line.text.substr(0, longest_quote) + (line.text.size() > longest_quote ? "..." : "");
  add_once(all_, {line.file, line.number, printable(fmt::format("{}: {} {}", line.where(), quote, problem)), fix});
  if (all_.size() == most_obstacles) {
    throw_if_any();
  }
}

void Obstacles::throw_if_any() const {
  if (all_.size() == 1) {
    throw bad_input(all_.front().problem, all_.front().fix);
  }
  if (all_.empty()) {
    return;
  }
  std::vector<Obstacle> sorted = all_;
  std::stable_sort(sorted.begin(), sorted.end(), [](const Obstacle& one, const Obstacle& other) {
    return std::tie(one.file, one.line) < std::tie(other.file, other.line);
  });
  std::string message =
      fmt::format("the job has {}{} obstacles:", all_.size() == most_obstacles ? "at least " : "", all_.size());
  for (const Obstacle& obstacle : sorted) {
    message += fmt::format("{}{}. {}", list_item, obstacle.problem, obstacle.fix);
  }
  throw bad_input(message);
}

WrittenJob job_in_file(const std::string& path, Obstacles& obstacles) {
  Source source(obstacles);
  source.read_job(path);
  return source.finish();
}

WrittenJob job_in_command(const std::vector<std::string>& command, Obstacles& obstacles) {
  const Paste paste =
      command.size() == 1 ? read_paste(command.front()) : read_command(command);  // It may be in quotes.
  if (paste.commands.empty()) {
    throw bad_input(fmt::format("only a command line of fio's can follow --, and '{}' is none", command.at(0)),
                    "For any other program: nfsordma run MOUNTPOINT -- COMMAND");
  }
  Source source(obstacles);
  source.read_commands(paste, "fio's command line");
  return source.finish();
}

}  // namespace nfsordma::fiojob
