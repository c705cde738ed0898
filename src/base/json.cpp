#include "base/json.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace nfsordma {
namespace {

constexpr int max_nesting = 64;

// Copying and printing a value recurse, so deep nesting would overflow the stack.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size() && depth <= max_nesting; ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return depth > max_nesting;
}

void append_pretty(std::string& out, const Json& value, const std::string& indent) {
  const bool plain = !value.is_structured() || value.empty();
  if (plain || (value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&Json::is_number)))) {
    out += compact_json(value);
    return;
  }
  const std::string inner = indent + "  ";
  const char* separator = value.is_object() ? "{\n" : "[\n";
  for (const auto& item : value.items()) {
    out += std::exchange(separator, ",\n") + inner;
    out += value.is_object() ? compact_json(item.key()) + ": " : "";
    append_pretty(out, item.value(), inner);
  }
  out += "\n" + indent + (value.is_object() ? "}" : "]");
}

}  // namespace

Json parse_json(std::string_view text) {
  if (trim(text).empty()) {
    throw bad_input("it is empty");
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw bad_input("it is UTF-16, and JSON is UTF-8", "Convert it with: iconv -f UTF-16 -t UTF-8");
  }
  if (nests_too_deeply(text)) {
    throw bad_input(fmt::format("it nests more than {} levels deep", max_nesting));
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte);
    throw bad_input(error.byte > text.size() ? "it is cut off"
                                             : fmt::format("line {} is not valid JSON",
                                                           1 + std::count(before.begin(), before.end() - 1, '\n')));
  } catch (const Json::exception&) {
    throw bad_input("it holds a number that is out of range");
  }
}

std::string pretty_json(const Json& value) {
  std::string out;
  append_pretty(out, value, "");
  return out + "\n";
}

std::string compact_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json with_schema(const Json& object) {
  Json versioned{{"schema", json_schema}};
  versioned.update(object);
  return versioned;
}

void check_schema(const Json& object) {
  json_detail::expect(object.is_object(), "", "an object");
  const int schema = decode<int>(object.value("schema", Json()), "schema");
  if (schema != json_schema) {
    throw bad_input(fmt::format("it has schema {}, and this release reads schema {}", schema, json_schema),
                    "Use the release of nfsordma that wrote it, or a later one.");
  }
}

void json_detail::expect(bool holds, const std::string& where, std::string_view expected) {
  if (!holds) {
    throw bad_input(fmt::format("{} should be {}", where.empty() ? "it" : "\"" + where + "\"", expected));
  }
}

}  // namespace nfsordma
