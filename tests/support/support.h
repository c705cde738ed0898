#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/json.h"
#include "base/units.h"

namespace nfsordma {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string source_path(const std::string& relative);
std::string built_path(const std::string& relative);
std::string fixture_path(const std::string& relative);

// What an action throws, as "exit N: message | fix". "no error" if it returns.
std::string error_of(const std::function<void()>& action);

class TemporaryDirectory : NonMovable {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Makes the directories on the way too.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string path_;
};

struct Ran {
  int status = -1;
  std::string out;
  std::string err;
  Duration took{};

  Json json() const;
};

std::ostream& operator<<(std::ostream& stream, const Ran& ran);

// Fails the test if the program is still running at the deadline.
Ran run(const std::vector<std::string>& arguments, Duration timeout = 300s);

// The binary of this build.
Ran run_nfsordma(std::vector<std::string> arguments);

testing::AssertionResult succeeded(const Ran& ran);

// That exit status, one message that holds `text`, and within 30 s.
testing::AssertionResult refused(const Ran& ran, int status, const std::string& text);

}  // namespace nfsordma
