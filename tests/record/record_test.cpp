#include "record/record.h"

#include "base/files.h"
#include "support/support.h"

namespace nfsordma::record {
namespace {

TEST(Record, ADamagedOneGetsItsCauseNamed) {
  const std::string saved = read_file(fixture_path("records/schema-1.json"));
  const auto after = [&](const char* path, const Json& value) {
    Json json = parse_json(saved);
    json[Json::json_pointer(path)] = value;
    return error_of([&] { parse_record(json.dump()); });
  };
  EXPECT_THAT(error_of([] { parse_record(" \n"); }), HasSubstr("exit 2: it is empty"));
  EXPECT_THAT(error_of([&] { parse_record(saved.substr(0, saved.size() / 2)); }), HasSubstr("exit 2: it is cut off"));
  EXPECT_THAT(error_of([] { parse_record("{\n\"a\": nope}"); }), HasSubstr("line 2 is not valid JSON"));
  EXPECT_THAT(after("/schema", 2), HasSubstr("it has schema 2"));
  EXPECT_THAT(after("/trials/1/bytes", -5), HasSubstr("\"trials[1].bytes\" should be a whole number"));
  EXPECT_THAT(after("/trials/0/proof/status", "fine"), HasSubstr("one of proved|void|unknown"));
  EXPECT_THAT(after("/trials/0/side", "other"), HasSubstr("does not describe both"));
  EXPECT_THAT(after("/clients", Json::array()), HasSubstr("no clients"));
  EXPECT_EQ(after("/a_later_key", 1), "no error");
}

}  // namespace
}  // namespace nfsordma::record
