#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nfsordma {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

// The parts before and after the first separator. Without one, the second is empty.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator);

// Splits on runs of white space.
std::vector<std::string_view> words(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

// Whether any of the parts occurs in the text.
bool mentions(std::string_view text, std::initializer_list<std::string_view> parts);

// "2" before "10".
void sort_by_version(std::vector<std::string>& names);

// The value as `format` writes it, or else an empty text.
std::string or_blank(const auto& value, const auto& format) { return value ? std::string(format(*value)) : ""; }
std::string or_blank(const auto& number) { return number ? std::to_string(*number) : ""; }

// "1 trial", "2 trials"
std::string count_of(std::size_t count, std::string_view noun);

// Undoes the "\040" escapes of the kernel's mount tables and of exports.
std::string unescape_octal(std::string_view text);

// Safe for a terminal: control characters and invalid UTF-8 become "\xNN".
std::string printable(std::string_view text);

// One word to a POSIX shell, whatever the text holds.
std::string shell_word(std::string_view text);
std::string shell_command(const std::vector<std::string>& arguments);

}  // namespace nfsordma
