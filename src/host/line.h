#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace nfsordma::host {

// Where a configuration file says something.
struct Line {
  std::string file;
  unsigned number = 0;
  std::string text;

  std::string where() const { return number == 0 ? file : file + ":" + std::to_string(number); }
};

// A line that the file's owner ignores, or reads otherwise than its author meant.
struct Remark {
  Line line;
  std::string problem;  // Follows the line's place in a sentence: "is in no section".
};

std::vector<Line> lines_of(const std::string& file, std::string_view content);

using LineTest = std::function<bool(std::string_view)>;

// Each line becomes what the function makes of it, and keeps its number.
std::string edit_lines(std::string_view content, const std::function<std::string(std::string_view)>& edit);

// Empties the other lines.
std::string keep_lines(std::string_view content, const LineTest& keep);

bool is_comment(std::string_view line);

// Up to a # that starts a word.
std::string_view before_comment(std::string_view line);

// Empties each comment line. They are the admin's own notes, and say nothing that a diagnosis needs.
std::string without_comments(std::string_view content);

// Stands for a part of a line that was left out.
inline constexpr std::string_view redacted = "REDACTED";

// Whether it has a URL or an option such as password=, outside its comment.
bool may_hold_secret(std::string_view line);

// With `redacted` in place of those, and of a comment that may hold one.
std::string without_secrets(std::string_view line);

}  // namespace nfsordma::host
