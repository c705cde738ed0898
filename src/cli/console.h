#pragma once

#include <set>
#include <string>

#include "base/channel.h"
#include "base/progress.h"
#include "report/document.h"

namespace nfsordma::cli {

// All that the program prints. Results go to standard output, and the rest to standard error.
// Control characters never pass, whoever sent them.
class Console : NonMovable {
 public:
  explicit Console(bool json);

  bool wants_json() const { return json_; }
  bool wants_colour() const { return colour_; }

  // Prints whichever of the two the user asked for.
  void show(const report::Document& document, const Json& json);

  // The same, but the text goes to standard error, since standard output is another program's.
  void show_aside(const report::Document& document, const Json& json);

  // Text that is already safe and formatted.
  void print(const std::string& text);

  void say(const std::string& line);
  void say_once(const std::string& line);
  void fail(const Error& error);

  Observer observer();
  // For work whose result lists each step. Its progress shows only as a bar, which goes away again.
  Observer passing_observer();

 private:
  void progress(const std::string& activity, double fraction_done);
  void clear_bar();

  bool json_;
  bool colour_;
  bool bar_;
  bool bar_is_shown_ = false;
  bool has_printed_ = false;
  std::string activity_;
  std::set<std::string> said_once_;
  Clock::time_point last_line_;
};

}  // namespace nfsordma::cli
