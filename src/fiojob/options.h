#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Every option of fio 3.33 to 3.41 and of its engines, and what becomes of it.
namespace nfsordma::fiojob {

enum class Treatment {
  // Kept.
  amount,     // Any size in it is written so that fio and nfsordma read it alike.
  count,      // The same, and it is one number.
  size,       // The same, and it is one size or a percentage.
  time,       // One time, in seconds unless it has a unit.
  verbatim,   // Its letters are no units of size.
  of_engine,  // An amount that fio forgets when a job names another engine.
  // Moved.
  path,     // Into the scratch directory.
  log,      // Beside run.json.
  of_logs,  // It goes with the logs.

  dropped,
  refused
};

struct KnownOption {
  std::string name;  // The main one.
  Treatment treatment = Treatment::refused;
  std::string_view why;  // It is dropped or refused. It follows the option's name in a sentence.
  std::string_view fix;
};

std::optional<KnownOption> find_option(std::string_view name_or_alias);

// The main names of those that a command line may mean by a word that it has cut short.
std::vector<std::string> options_starting_with(std::string_view word);

// On a command line, the next word is not its value.
bool is_switch(std::string_view name);

}  // namespace nfsordma::fiojob
