#include "base/files.h"
#include "compare/assessment.h"
#include "support/support.h"

// docs/run.schema.json is made from the record's own lists of keys, so the two cannot drift.
namespace nfsordma::compare {
namespace {

using json_detail::is_a;

template <class Value>
Json schema_of();

struct SchemaWriter {
  Json& schema;

  template <class Value>
  void added(const char* key, const Value& /*value*/) {
    schema["properties"][key] = schema_of<Value>();
  }
  template <class Value>
  void operator()(const char* key, const Value& value) {
    added(key, value);
    if (!is_a<Value, std::optional>) {
      schema["required"].push_back(key);
    }
  }
  void derived(const char* key, const auto& value) { added(key, value); }
  template <class Value>
  void inlined(const Value& value) {
    Value::fields(value, *this);
  }
};

template <class Value>
Json schema_of() {
  if constexpr (NamedEnum<Value>) {
    return {{"enum", names(Value{})}};
  } else if constexpr (is_a<Value, std::optional>) {
    Json schema = schema_of<typename Value::value_type>();
    schema["type"] = Json::array({schema["type"], "null"});
    return schema;
  } else if constexpr (is_a<Value, std::vector>) {
    return {{"type", "array"}, {"items", schema_of<typename Value::value_type>()}};
  } else if constexpr (std::same_as<Value, std::string> || std::same_as<Value, bool> || std::floating_point<Value>) {
    return {{"type", Json(Value{}).type_name()}};
  } else if constexpr (std::integral<Value> || std::same_as<Value, Duration>) {
    return {{"type", "integer"}, {"minimum", 0}};
  } else {
    Json schema{{"type", "object"}};
    SchemaWriter{schema}.inlined(Value{});
    return schema;
  }
}

Json run_schema() {
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
              {"title", "run.json of nfsordma compare"},
              {"type", "object"},
              {"required", Json::array({"schema"})},
              {"properties", {{"schema", {{"const", json_schema}}}}}};
  SchemaWriter{schema}.inlined(Record{});
  SchemaWriter{schema}.inlined(Assessment{});
  return schema;
}

TEST(Schema, TheFileIsThatOfTheCode) {
  write_atomically(built_path("run.schema.json"), run_schema().dump(1) + "\n");
  EXPECT_TRUE(parse_json(read_file(source_path("docs/run.schema.json"))) == run_schema())
      << "Copy " << built_path("run.schema.json") << " to docs/.";
}

TEST(Schema, AcceptsEveryReleasedRunAndNoDamagedOne) {
  const auto validate = [](const std::string& path) {
    return run({"/usr/bin/python3", "-m", "jsonschema", "-i", path, source_path("docs/run.schema.json")});
  };
  EXPECT_TRUE(succeeded(validate(fixture_path("records/schema-1.json"))));
  EXPECT_TRUE(succeeded(validate(source_path("results/run.json"))));
  const TemporaryFolder folder;
  Json record = json_of(load_record(fixture_path("records/schema-1.json")));
  EXPECT_TRUE(succeeded(validate(folder.write("again.json", record.dump()))));
  record["comparisons"][0]["verdict"] = "fine";
  EXPECT_EQ(validate(folder.write("damaged.json", record.dump())).status, 1);
}

}  // namespace
}  // namespace nfsordma::compare
