#pragma once

#include <string>
#include <vector>

namespace nfsordma::fiojob {

// Lines for a shell, as they are copied from a page or a terminal. Nothing in them is expanded or run.
struct Paste {
  // The arguments of each fio. One whose quotes are not closed ends with its line break.
  std::vector<std::vector<std::string>> commands;
  bool has_more = false;  // Other commands, or words such as numactl before fio.
};

Paste read_paste(const std::string& text);

// The same for one command that a shell has split already.
Paste read_command(const std::vector<std::string>& words);

}  // namespace nfsordma::fiojob
