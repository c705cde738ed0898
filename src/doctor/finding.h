#pragma once

#include <array>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/error.h"
#include "host/line.h"

namespace nfsordma::doctor {

// In the order in which they are shown.
enum class Status { fail, warn, unknown, pass };
constexpr auto names(Status /*unused*/) { return std::array{"fail", "warn", "unknown", "pass"}; }

// Which host a finding is about, and its fix is for.
enum class End { local, server };
constexpr auto names(End /*unused*/) { return std::array{"local", "server"}; }

struct Evidence {
  std::string source;  // A file, with its line if it has several, or a probe.
  std::string value;

  static void fields(auto& self, auto& field) {
    field("source", self.source);
    field("value", self.value);
  }
};

struct Finding {
  std::string id;
  Status status = Status::pass;
  End end = End::local;
  std::string summary;
  std::vector<Evidence> evidence;
  std::string advice;
  std::vector<std::string> commands;
  bool is_ignored = false;  // The admin has accepted it, so it decides nothing.

  // The status by which it counts.
  Status weight() const { return is_ignored ? Status::pass : status; }

  Finding& seen(const Evidence& one);
  Finding& seen(const std::string& source, const std::string& value) { return seen(Evidence{source, value}); }
  Finding& seen(const host::Line& line);
  Finding& advise(const std::string& sentences);
  template <class First, class... More>
  Finding& advise(fmt::format_string<const First&, const More&...> format, const First& first, const More&... more) {
    return advise(fmt::format(format, first, more...));
  }
  Finding& run(const std::string& command);
  Finding& run(std::initializer_list<std::string> arguments);
  Finding& rewrite(const host::Line& line, const std::string& text);  // Adds a command that edits the line.
  Finding& on_server();

  // Fit for a shell as it is: the advice as a comment, and then the commands.
  std::string fix() const;
  Error as_error(Exit exit) const;

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("status", self.status);
    field("host", self.end);
    field("summary", self.summary);
    field("evidence", self.evidence);
    field.derived("fix", self.fix());
    field.added("ignored", self.is_ignored);
  }
};

// What one rule finds. Each function adds a finding, and returns it for its evidence and fix.
class Findings {
 public:
  Finding& add_summary(Status status, std::string summary);

  template <class... Values>
  Finding& add(Status status, fmt::format_string<const Values&...> format, const Values&... values) {
    return add_summary(status, fmt::format(format, values...));
  }
  template <class... Values>
  Finding& fail(fmt::format_string<const Values&...> format, const Values&... values) {
    return add(Status::fail, format, values...);
  }
  template <class... Values>
  Finding& warn(fmt::format_string<const Values&...> format, const Values&... values) {
    return add(Status::warn, format, values...);
  }
  template <class... Values>
  Finding& unknown(fmt::format_string<const Values&...> format, const Values&... values) {
    return add(Status::unknown, format, values...);
  }
  template <class... Values>
  Finding& pass(fmt::format_string<const Values&...> format, const Values&... values) {
    return add(Status::pass, format, values...);
  }

  bool has(Status status) const;
  bool empty() const { return all_.empty(); }
  std::vector<Finding> take(const std::string& id, End about = End::local);

 private:
  std::vector<Finding> all_;
};

// Failures first. Within a status they keep their order, which is that of the layers.
void sort_by_status(std::vector<Finding>& findings);

// Marks those with these ids that did not pass, and sorts again.
void ignore(std::vector<Finding>& findings, const std::vector<std::string>& ids);

// 1 if any failed, 3 if nothing could be judged, else 0.
Exit exit_status(const std::vector<Finding>& findings);

}  // namespace nfsordma::doctor
