#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/enum.h"
#include "base/units.h"
#include "cli/command.h"

namespace nfsordma::cli {

// A parsed command line. Each typed getter returns nothing if the option is absent, and throws if it makes no sense.
class Arguments {
 public:
  // `words` are those after the command's name.
  Arguments(const Command& command, const std::vector<std::string>& words);

  // The whole line, for the record.
  const std::vector<std::string>& command_line() const { return command_line_; }

  // The line again, without the program's name and these options.
  std::vector<std::string> words_without(std::initializer_list<std::string_view> names) const;

  // Throws unless there are from `least` to `most` of them.
  const std::vector<std::string>& operands(std::size_t least, std::size_t most) const;

  // The other program's command line, after --.
  const std::vector<std::string>& program() const { return program_; }

  bool has(const std::string& name) const { return values_.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  std::optional<std::uint64_t> size(const std::string& name) const;
  std::optional<Duration> duration(const std::string& name, Duration shortest = 1ms) const;
  std::optional<unsigned> number(const std::string& name, unsigned lowest, unsigned highest) const;

  std::optional<double> real(const std::string& name, double lowest, double highest) const;

  template <NamedEnum Enum>
  std::optional<Enum> choice(const std::string& name) const {
    const auto given = text(name);
    return given ? std::optional(chosen<Enum>(name, *given)) : std::nullopt;
  }

  // For an option that may be repeated.
  template <NamedEnum Enum>
  std::vector<Enum> choices_made(const std::string& name) const {
    std::vector<Enum> made;
    for (const std::string& given : all(name)) {
      made.push_back(chosen<Enum>(name, given));
    }
    return made;
  }

  // Throws if any of these was given: an option is never silently ignored.
  void refuse(std::initializer_list<const char*> names, const std::string& context) const;

  Error usage_error(const std::string& message) const;

 private:
  static Error nonsense(const std::string& name, const std::string& given, const std::string& expected);

  template <NamedEnum Enum>
  static Enum chosen(const std::string& name, const std::string& given) {
    if (const auto value = from_name<Enum>(given)) {
      return *value;
    }
    throw nonsense(name, given, "one of " + choices<Enum>());
  }

  const Command& command_;
  std::vector<std::string> command_line_;
  std::vector<std::pair<std::string, std::string>> words_;  // Each with the option that it is part of, if any.
  std::vector<std::string> operands_;
  std::vector<std::string> program_;
  std::map<std::string, std::vector<std::string>> values_;
};

std::string help_text(const Command& command);

}  // namespace nfsordma::cli
