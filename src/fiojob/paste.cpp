#include "fiojob/paste.h"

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

// Takes one word from the start of a line's rest, without its quotes.
std::string take_word(std::string_view& rest) {
  std::string word;
  while (!rest.empty() && !contains(std::string_view(" \t;&|"), rest.front())) {
    const bool is_quote = rest.front() == '"' || rest.front() == '\'';
    const std::size_t end = is_quote ? rest.find(rest.front(), 1) : 0;
    if (end == std::string_view::npos) {
      return word.append(std::exchange(rest, {})) + "\n";
    }
    word += is_quote ? rest.substr(1, end - 1) : rest.substr(0, 1);
    rest.remove_prefix(end + 1);
  }
  return word;
}

std::vector<Words> commands_in(const std::string& text, bool has_comments) {
  std::vector<Words> commands;
  for (std::string_view rest : split(text, '\n')) {
    commands.emplace_back();
    for (rest = trim(rest); !rest.empty() && (!has_comments || rest.front() != '#'); rest = trim(rest)) {
      if (contains(std::string_view(";&|"), rest.front())) {
        rest.remove_prefix(1);
        commands.emplace_back();
      } else {
        commands.back().push_back(take_word(rest));
      }
    }
  }
  std::erase(commands, Words());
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
