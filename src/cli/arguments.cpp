#include "cli/arguments.h"

#include <charconv>
#include <cmath>
#include <sstream>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "host/nfs.h"

namespace nfsordma::cli {
namespace {

namespace po = boost::program_options;

// Empty if fio has no other word for it.
std::string fios_word_for(const std::string& name) {
  static const std::map<std::string, const char*> words{
      {"depth", "iodepth"}, {"jobs", "numjobs"}, {"time", "runtime"},     {"warmup", "ramp_time"},
      {"bs", "blocksize"},  {"rw", "readwrite"}, {"cpus", "cpus_allowed"}};
  return words.contains(name) ? words.at(name) : "";
}

po::options_description describe_options(const Command& command) {
  po::options_description description("Options", 100, 60);
  for (const Option& option : command.options) {
    if (option.value_name.empty()) {
      description.add_options()(option.name.c_str(), option.help.c_str());
    } else {
      const std::string other = fios_word_for(option.name);
      description.add_options()((other.empty() ? option.name : option.name + "," + other).c_str(),
                                po::value<std::string>()->value_name(option.value_name),
                                (other.empty() ? option.help : option.help + "; also --" + other).c_str());
    }
  }
  description.add_options()("json", "print one JSON object, on failure too")("help,h", "print this help");
  return description;
}

}  // namespace

Arguments::Arguments(const Command& command, const std::vector<std::string>& words)
    : command_(command), command_line_{"nfsordma", command.name} {
  command_line_.insert(command_line_.end(), words.begin(), words.end());
  // No abbreviations: one that works today would break a script when a later release adds a similar option.
  const int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    const po::options_description description = describe_options(command);
    const po::parsed_options parsed = po::command_line_parser(words).options(description).style(style).run();
    for (const po::option& option : parsed.options) {
      auto& values = option.position_key >= 0 ? operands_ : values_[option.string_key];
      values.insert(values.end(), option.value.begin(), option.value.end());
      for (const std::string& word : option.original_tokens) {
        words_.emplace_back(option.string_key, word);
      }
    }
  } catch (const po::error& error) {
    throw usage_error(error.what());
  }
  // Where nothing else gives the first operand, it may follow the dashes too.
  if (const auto dashes = std::find(words.begin(), words.end(), "--"); command.takes_program && dashes != words.end()) {
    auto first = operands_.end() - std::min(words.end() - dashes - 1, std::ssize(operands_));
    first += first == operands_.begin() && first != operands_.end() && ExportName::match(*first) ? 1 : 0;
    program_.assign(first, operands_.end());
    operands_.erase(first, operands_.end());
  }
}

std::vector<std::string> Arguments::words_without(std::initializer_list<std::string_view> names) const {
  std::vector<std::string> kept{command_.name};
  for (const auto& [option, word] : words_) {
    if (!is_one_of(option, names)) {
      kept.push_back(word);
    }
  }
  return kept;
}

const std::vector<std::string>& Arguments::operands(std::size_t least, std::size_t most) const {
  if (operands_.size() < least) {
    throw bad_input(fmt::format("{} needs more arguments", command_.name),
                    "Usage: nfsordma " + join(command_.usages, ", or: nfsordma "));
  }
  if (operands_.size() > most) {
    throw usage_error(fmt::format("unexpected argument '{}'", operands_[most]));
  }
  return operands_;
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>{};
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  const auto values = all(name);
  if (values.size() > 1) {
    throw usage_error(fmt::format("--{} was given more than once", name));
  }
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::optional<std::uint64_t> Arguments::size(const std::string& name) const {
  const auto given = text(name);
  const auto bytes = given ? parse_size(*given) : std::nullopt;
  if (given && bytes.value_or(0) == 0) {
    throw nonsense(name, *given, "a size above zero, such as 4k, 1MiB or 2g");
  }
  return bytes;
}

std::optional<Duration> Arguments::duration(const std::string& name, Duration shortest) const {
  const auto given = text(name);
  const auto time = given ? parse_duration(*given) : std::nullopt;
  if (given && (!time || *time < shortest || *time > 24h)) {
    throw nonsense(
        name, *given,
        fmt::format("a time from {} to a day, such as 30s or 2m", shortest > 0s ? format_duration(shortest) : "0"));
  }
  return time;
}

std::optional<unsigned> Arguments::number(const std::string& name, unsigned lowest, unsigned highest) const {
  const auto given = text(name);
  const auto value = given ? parse_number(*given) : std::nullopt;
  if (given && (!value || *value < lowest || *value > highest)) {
    throw nonsense(name, *given, fmt::format("a number from {} to {}", lowest, highest));
  }
  return value;
}

std::optional<double> Arguments::real(const std::string& name, double lowest, double highest) const {
  const auto given = text(name);
  if (!given) {
    return std::nullopt;
  }
  // As in "1.5x" and "10%".
  const std::string_view digits = std::string_view(*given).substr(0, given->find_last_not_of("x%") + 1);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end() || std::isnan(value) || value < lowest || value > highest) {
    throw nonsense(name, *given, fmt::format("a number from {:g} to {:g}", lowest, highest));
  }
  return value;
}

void Arguments::refuse(std::initializer_list<const char*> names, const std::string& context) const {
  for (const char* name : names) {
    if (has(name)) {
      throw usage_error(fmt::format("--{} does not go with {}", name, context));
    }
  }
}

Error Arguments::usage_error(const std::string& message) const {
  return bad_input(message, fmt::format("See: nfsordma {} --help", command_.name));
}

Error Arguments::nonsense(const std::string& name, const std::string& given, const std::string& expected) {
  return bad_input(fmt::format("--{} must be {}, not '{}'", name, expected, given));
}

std::string help_text(const Command& command) {
  std::ostringstream options;
  options << describe_options(command);
  return fmt::format("Usage: nfsordma {}\n{}\n{}\nExamples:{}", join(command.usages, "\n       nfsordma "),
                     command.description, options.str(), command.examples);
}

}  // namespace nfsordma::cli
