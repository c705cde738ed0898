#include "fiojob/source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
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

// As a shell splits it, but nothing is expanded or run.
std::vector<std::string> words_in_command(const std::string& text) {
  std::vector<std::string> found;
  const std::string joined = replace_all(host::without_comments(text), "\\\n", " ");
  for (const std::string& word : boost::tokenizer(joined, boost::escaped_list_separator<char>("", " \t\n", "'\""))) {
    if (!word.empty()) {
      found.push_back(word);
    }
  }
  return found;
}

// The index of the word after `fio`, which may follow a prompt and sudo. 0 if it is another command.
std::size_t after_program(const std::vector<std::string>& command) {
  const auto program = std::find_if(command.begin(), command.end(),
                                    [](const std::string& word) { return !is_one_of(word, {"$", "#", "sudo"}); });
  return program != command.end() && name_of_file(*program) == "fio"
             ? static_cast<std::size_t>(program - command.begin()) + 1
             : 0;
}

class Source {
 public:
  explicit Source(Obstacles& obstacles) : obstacles_(obstacles) {}

  void read_job(const std::string& path) {
    const std::string text = text_of(path);
    // Root's prompt, copied from a page, looks like a comment.
    const bool has_prompt = text.starts_with("# fio -") && !mentions(text, {"["});
    const auto command = words_in_command(text.substr(has_prompt ? 1 : 0));
    if (after_program(command) > 0) {
      read_command(command, shown_name(path));
    } else {
      read_lines(path, text);
    }
  }

  void read_command(const std::vector<std::string>& command, const std::string& place) {
    std::vector<std::string> files;
    open_section({place}, "global");
    for (std::size_t next = after_program(command); next < command.size();) {
      const std::string& word = command[next++];
      if (is_one_of(word, {"|", ">", ">>", "2>&1", "&", "&&", ";"})) {
        break;  // What a shell would do with fio's output.
      }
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
      read_lines(file, text_of(file));
      if (&file != files.data() && first < sections_.size()) {
        sections_[first].starts_another_file = true;
      }
    }
  }

  std::vector<WrittenSection> finish() {
    for (const Setting& choice : chosen_) {
      if (find_named(sections_, choice.value) == nullptr) {
        obstacles_.add(choice.line, "names no section of the job", "Correct the name.");
      }
    }
    std::erase_if(sections_, [&](const WrittenSection& section) {
      return !chosen_.empty() && section.name != "global" &&
             !any_of(chosen_, [&](const Setting& choice) { return choice.value == section.name; });
    });
    return std::move(sections_);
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
      open_section(setting.line, setting.value);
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

std::vector<WrittenSection> sections_in_file(const std::string& path, Obstacles& obstacles) {
  Source source(obstacles);
  source.read_job(path);
  return source.finish();
}

std::vector<WrittenSection> sections_in_command(const std::vector<std::string>& command, Obstacles& obstacles) {
  const auto parted = command.size() == 1 ? words_in_command(command.front()) : command;  // It may be in quotes.
  if (after_program(parted) == 0) {
    throw bad_input(fmt::format("only a command line of fio's can follow --, and '{}' is none", command.at(0)),
                    "For any other program: nfsordma run MOUNTPOINT -- COMMAND");
  }
  Source source(obstacles);
  source.read_command(parted, "fio's command line");
  return source.finish();
}

}  // namespace nfsordma::fiojob
