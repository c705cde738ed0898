#include "support/schema.h"

#include "analysis/assessment.h"
#include "base/files.h"
#include "support/support.h"

// docs/run.schema.json is made from the record's own lists of keys, so the two cannot drift.
namespace nfsordma::record {
namespace {

Json run_schema() {
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
              {"title", "run.json of nfsordma compare"},
              {"type", "object"},
              {"required", Json::array({"schema"})},
              {"properties", {{"schema", {{"const", json_schema}}}}}};
  SchemaWriter{schema}.inlined(Record{});
  SchemaWriter{schema}.inlined(analysis::Assessment{});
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
  const TemporaryDirectory directory;
  Json record = analysis::json_of(load_record(fixture_path("records/schema-1.json")));
  EXPECT_TRUE(succeeded(validate(directory.write("again.json", record.dump()))));
  record["comparisons"][0]["verdict"] = "fine";
  EXPECT_EQ(validate(directory.write("damaged.json", record.dump())).status, 1);
}

}  // namespace
}  // namespace nfsordma::record
