#include <regex>

#include "doctor/cases.h"

// Each file of tests/fixtures/hosts/ is a host, with what doctor must make of it:
//
//   files          by path: a line, a list of lines, or {"json": ...}. In a twin, null removes the file
//   links          by path: the target
//   must_say       patterns, each of which matches a failure or a warning
//   must_not_fail  patterns that match no failure, and must_not_warn no warning either
//   twin           the changes that cure a faulty host, or that spoil a healthy one. It gets no complaint at all, or
//                  else only those of its own must_say
namespace nfsordma::doctor {
namespace {

std::string content_of(const Json& file) {
  if (file.is_object()) {
    return compact_json(file["json"]);
  }
  return (file.is_array() ? join(file.get<std::vector<std::string>>(), "\n") : file.get<std::string>()) + "\n";
}

bool matches(const Finding& finding, const Json& pattern) {
  return std::regex_search(compact_json(encode(finding)), std::regex(pattern.get<std::string>(), std::regex::icase));
}

class OtherHost : public testing::TestWithParam<std::string> {
 protected:
  OtherHost() { build(case_); }

  void build(const Json& changes) {
    for (const auto& [path, file] : changes["files"].items()) {
      file.is_null() ? host_.remove(path) : host_.file(path, content_of(file));
    }
    const Json links = changes.value("links", Json::object());
    for (const auto& [path, target] : links.items()) {
      host_.remove(path).link(path, target);
    }
  }

  Inquiry inquiry() const { return {.role = decode<Role>(case_["role"])}; }

  std::vector<Finding> at_worst(Status status) const {
    std::vector<Finding> findings = diagnose(host_.tree(), inquiry()).findings;
    std::erase_if(findings, [&](const Finding& each) { return each.status > status; });
    return findings;
  }

  void expect_said(const Json& patterns, Status status, bool is_said) const {
    const std::vector<Finding> findings = at_worst(status);
    for (const Json& pattern : patterns) {
      EXPECT_EQ(any_of(findings, [&](const Finding& each) { return matches(each, pattern); }), is_said)
          << pattern << " in\n"
          << join(transformed(findings, line_of), "\n");
    }
  }

  const Json case_ = parse_json(read_file(fixture_path("hosts/" + GetParam())));
  FakeHost host_;
};

TEST_P(OtherHost, GetsItsFindings) {
  expect_said(case_["must_say"], Status::warn, true);
  expect_said(case_["must_not_fail"], Status::fail, false);
  expect_said(case_["must_not_warn"], Status::warn, false);
}

TEST_P(OtherHost, HasATwinThatGetsOthers) {
  const Json& wanted = case_["twin"]["must_say"];
  build(case_["twin"]);
  expect_said(wanted, Status::warn, true);
  for (const Finding& finding : at_worst(Status::warn)) {
    EXPECT_TRUE(any_of(wanted, [&](const Json& pattern) { return matches(finding, pattern); })) << line_of(finding);
  }
}

TEST_P(OtherHost, GetsTheSameWhenItIsSavedOrSent) {
  const TemporaryDirectory out;
  const host::Tree tree = host_.tree();
  const Json first = encode(diagnose(tree, inquiry()));
  host::save_tree(tree.recording(), out / "tree");
  EXPECT_EQ(encode(diagnose(host::Tree::in_directory(out / "tree"), inquiry())), first);
  EXPECT_EQ(encode(diagnose(host::Tree(tree.recording()), inquiry())), first);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, OtherHost, testing::ValuesIn(list_directory(fixture_path("hosts"))),
                         [](const auto& each) { return replace_all(split_once(each.param, '.').first, "-", "_"); });

}  // namespace
}  // namespace nfsordma::doctor
