#include "fiojob/paste.h"

#include <optional>
#include <utility>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

using Words = std::vector<std::string>;

// A page turns spaces and dashes into others. Windows goes on to the next line after a caret.
std::string as_typed(const std::string& text) {
  const std::string plain =
      replace_all(replace_all(replace_all(text, "\u00a0", " "), " \u2013", " --"), " \u2014", " --");
  std::string typed;
  for (const std::string_view whole : split(plain, '\n')) {
    const std::string_view line = trim(whole);
    const bool goes_on = line.ends_with('\\') || line.ends_with('^');
    typed.append(line.substr(0, line.size() - (goes_on ? 1 : 0))).append(goes_on ? " " : "\n");
  }
  return typed;
}

std::vector<Words> commands_in(const std::string& text, bool has_comments) {
  std::vector<Words> commands(1);
  std::optional<std::string> word;
  char closer = 0;  // Of the quotes or the comment that the letter is in.
  for (const char letter : text + "\n") {
    if (closer != 0 && letter != '\n') {
      if (letter == closer) {
        closer = 0;
      } else if (word) {
        *word += letter;
      }
    } else if (letter == '#' && !word && has_comments) {
      closer = '\n';
    } else if (letter == '"' || letter == '\'') {
      closer = letter;
      word = word.value_or("");
    } else if (!contains(std::string_view(" \t\n;&|"), letter)) {
      (word ? *word : word.emplace()) += letter;
    } else {
      if (word) {
        *word += closer == 0 ? "" : "\n";
        commands.back().push_back(*std::exchange(word, std::nullopt));
      }
      closer = 0;
      if (letter != ' ' && letter != '\t' && !commands.back().empty()) {
        commands.emplace_back();
      }
    }
  }
  commands.pop_back();
  return commands;
}

Paste fio_among(const std::vector<Words>& commands) {
  Paste all;
  for (const Words& words : commands) {
    const Paste one = read_command(words);
    append(all.commands, one.commands);
    all.has_more = all.has_more || one.has_more;
  }
  return all;
}

}  // namespace

Paste read_command(const std::vector<std::string>& words) {
  const auto fio = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return is_one_of(name_of_file(word), {"fio", "fio.exe"});
  });
  const auto end = std::find_if(
      fio, words.end(), [](const std::string& word) { return word.starts_with('>') || word.starts_with("2>"); });
  const auto is_idle = [](const std::string& word) {
    return word == "sudo" || word.ends_with('$') || word.ends_with('#');
  };
  // As in `apt install fio`, or `mkdir /mnt/fio`.
  if (end - fio < 2 ||
      (!std::all_of(words.begin(), fio, is_idle) && !fio[1].starts_with('-') && !fio[1].ends_with(".fio")) ||
      any_of(words, [](const std::string& word) { return word == "--version" || word == "install"; })) {
    return {.has_more = true};
  }
  return {{Words(fio + 1, end)}, !std::all_of(words.begin(), fio, is_idle)};
}

Paste read_paste(const std::string& text) {
  const Paste paste = fio_among(commands_in(as_typed(text), true));
  // Root's prompt looks like a comment.
  return paste.commands.empty() ? fio_among(commands_in(as_typed(text), false)) : paste;
}

}  // namespace nfsordma::fiojob
