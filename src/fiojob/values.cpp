#include "fiojob/values.h"

#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"

namespace nfsordma::fiojob {
namespace {

constexpr std::size_t longest_value = 1024;
constexpr std::uint64_t largest_size = 1024_GiB * 1024;
constexpr const char* digits = "0123456789";

// As in fio's parse.c: k is kb_base, and KiB is the other one of 1000 and 1024.
std::optional<std::uint64_t> number_in(std::string_view word, unsigned kb_base) {
  const std::string text = lower_case(word);
  const bool is_hex = text.starts_with("0x");
  std::uint64_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (is_hex ? 2 : 0), last, number, is_hex ? 16 : 10);
  const std::string_view unit(end, last);
  if (error != std::errc{} || (is_hex && !unit.empty())) {
    return std::nullopt;
  }
  if (unit.empty() || unit == "b") {
    return number;
  }
  const std::size_t place = std::string_view("kmgtp").find(unit.front());
  if (place == std::string_view::npos || !is_one_of(unit.substr(1), {"", "b", "i", "ib"})) {
    return std::nullopt;
  }
  for (std::size_t power = 0; power <= place; ++power) {
    if (__builtin_mul_overflow(number, unit.ends_with("ib") == (kb_base == 1000) ? 1024U : 1000U, &number)) {
      return std::nullopt;
    }
  }
  return number;
}

std::optional<std::uint64_t> calculate(char sign, std::uint64_t left, std::uint64_t right) {
  std::uint64_t result = 0;
  if ((sign == '+' && __builtin_add_overflow(left, right, &result)) ||
      (sign == '-' && __builtin_sub_overflow(left, right, &result)) ||
      (sign == '*' && __builtin_mul_overflow(left, right, &result)) || (sign == '/' && right == 0)) {
    return std::nullopt;
  }
  return sign == '/' ? left / right : result;
}

std::optional<std::uint64_t> evaluate(std::string_view text, bool takes_units) {
  text = trim(text);
  for (const std::string_view signs : {"+-", "*/"}) {
    int depth = 0;
    for (std::size_t at = text.size(); at-- > 0;) {
      depth += static_cast<int>(text[at] == ')') - static_cast<int>(text[at] == '(');
      if (depth == 0 && contains(signs, text[at])) {
        const auto left = evaluate(text.substr(0, at), takes_units);
        const auto right = evaluate(text.substr(at + 1), takes_units);
        return left && right ? calculate(text[at], *left, *right) : std::nullopt;
      }
    }
  }
  if (text.starts_with('(') && text.ends_with(')')) {
    return evaluate(text.substr(1, text.size() - 2), takes_units);
  }
  // In a sum, fio's units do not follow kb_base, and KiB is 1024. So only those that leave no doubt are taken.
  return takes_units && !mentions(lower_case(text), {"i"}) ? number_in(text, 1024) : parse_number(text);
}

// fio hands a value with one of its keywords and an operator to a shell, to be worked out by bc.
std::string worked_out(const std::string& given, bool takes_units) {
  const auto page = ::sysconf(_SC_PAGESIZE);
  std::string value = given;
  for (const auto& [keyword, number] : {std::pair{"$pagesize", page},
                                        {"$ncpus", ::sysconf(_SC_NPROCESSORS_CONF)},
                                        {"$mb_memory", ::sysconf(_SC_PHYS_PAGES) * page >> 20}}) {
    value = replace_all(value, keyword, std::to_string(number));
  }
  if (!value.starts_with('(') && !mentions(value, {"*"}) && (value == given || !mentions(value, {"+", "-", "/"}))) {
    return value;
  }
  const auto result = evaluate(value, takes_units);
  if (!result || (!takes_units && value.starts_with('('))) {  // Such a time has a unit of its own.
    throw bad_input("cannot be worked out", "Write the number itself.");
  }
  return std::to_string(*result);
}

// Words, percentages and fractions stay as they are, and so does a size such as 4k where k is 1024.
std::string with_plain_sizes(std::string_view value, unsigned kb_base) {
  std::string plain;
  while (!value.empty()) {
    const std::string_view word = value.substr(0, std::max<std::size_t>(value.find_first_of(":-,/"), 1));
    value.remove_prefix(word.size());
    if (word.find_first_of(digits) != 0 || word.find_first_not_of("0123456789.%") == std::string_view::npos) {
      plain += word;
      continue;
    }
    const auto number = number_in(word, kb_base);
    if (!number) {
      throw bad_input(fmt::format("has '{}', which fio does not read as a size", word),
                      "Write a whole number and a unit, such as 1536m.");
    }
    plain +=
        number == parse_size(word) && !mentions(lower_case(word), {"i"}) ? std::string(word) : std::to_string(*number);
  }
  return plain;
}

// fio draws from a reversed range without end.
void require_size(const std::string& name, const std::string& value) {
  const bool is_of_file = is_one_of(name, {"size", "io_size", "offset", "offset_increment"});
  if (const auto percent = parse_number(split_once(value, '%').first);
      value.ends_with('%') && is_of_file && percent && *percent <= (name == "io_size" ? 100'000 : 100)) {
    return;
  }
  const std::size_t cut = name == "filesize" ? value.find_first_of("-:") : std::string::npos;
  const auto low = parse_size(value.substr(0, cut));
  const auto high = parse_size(value.substr(cut + 1));
  if (!low || !high || *low > *high || *high > largest_size || mentions(value, {"."})) {
    throw bad_input("is not a size of up to 1 PiB",
                    name == "filesize" ? "Write one such as 1536m, or a rising range." : "Write one such as 1536m.");
  }
}

// fio takes any other unit, such as min, for microseconds.
void require_time(std::string_view value) {
  const std::size_t end = std::min(value.find_first_not_of(digits), value.size());
  if (end == 0 || !is_one_of(lower_case(value.substr(end)), {"", "us", "usec", "ms", "msec", "s", "m", "h", "d"})) {
    throw bad_input("is not a time that fio reads as it looks", "Write a whole number, with us, ms, s, m or h.");
  }
}

void require_letters(std::string_view value, std::string_view marks) {
  if (!all_of(value, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains(marks, letter);
      })) {
    throw bad_input("has a character that such a value does not need", "Correct the value.");
  }
}

}  // namespace

std::string with_variables(std::string_view text) {
  std::string expanded;
  while (true) {
    const std::size_t start = text.find("${");
    const std::size_t end = text.find('}', start);
    if (end == std::string_view::npos) {
      return expanded.append(text);
    }
    const std::string name(text.substr(start + 2, end - start - 2));
    const char* value = ::secure_getenv(name.c_str());
    if (value == nullptr && name == "NFSORDMA_ENGINE") {
      value = NFSORDMA_ENGINE_FILE;
    }
    expanded.append(text.substr(0, value == nullptr ? end + 1 : start)).append(value == nullptr ? "" : value);
    text.remove_prefix(end + 1);
  }
}

std::string plain_value(const KnownOption& option, const std::string& value, unsigned kb_base) {
  if (value.size() > longest_value) {
    throw bad_input(fmt::format("is longer than {} characters", longest_value), "Shorten it.");
  }
  if (mentions(value, {"${"})) {
    throw bad_input("has a variable that is not set",
                    "Set it, or write the value itself. sudo needs -E to pass it on.");
  }
  if (option.name.ends_with("_pattern")) {
    if (mentions(value, {"'"})) {
      throw bad_input("reads a file outside the scratch directory", "Write the pattern itself, as in 0xdeadbeef.");
    }
    require_letters(value, "_.%-\" ");
    return value;
  }
  const bool has_sizes = option.treatment != Treatment::verbatim && option.treatment != Treatment::time;
  std::string plain = worked_out(replace_all(value, ", ", ","), has_sizes);
  if (mentions(plain, {"$", "`"})) {
    throw bad_input("has what only a shell can work out", "Write the value itself.");
  }
  require_letters(plain, "_.,:%/-");
  plain = has_sizes ? with_plain_sizes(plain, kb_base) : plain;
  if (option.treatment == Treatment::size) {
    require_size(option.name, plain);
  } else if (option.treatment == Treatment::time) {
    require_time(plain);
    if (parse_duration(plain).value_or(Duration::max()) > 365 * 24h) {
      throw bad_input("is longer than a year", "Shorten it.");
    }
  } else if (option.treatment == Treatment::verbatim) {
    for (const std::string_view each : split(plain, ',')) {  // One for each direction.
      require_time(each.empty() ? "0" : each);
    }
  } else if (option.treatment == Treatment::count) {
    const std::uint64_t count = number_in(plain, 1024).value_or(0);
    if (count < 1 || count > 1'000'000) {
      throw bad_input("is not a number from 1 to a million", "Correct the value.");
    }
    return std::to_string(count);
  }
  return plain;
}

}  // namespace nfsordma::fiojob
