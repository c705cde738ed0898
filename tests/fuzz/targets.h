#pragma once

#include <string>
#include <string_view>
#include <vector>

// Every parser of bytes that come from a peer or a file. libFuzzer drives them, and so does a seeded test.
namespace nfsordma::fuzz {

struct Target {
  const char* name;
  void (*parse)(std::string_view input);  // It may throw an Error, and nothing else.
  std::vector<std::string> (*seeds)();    // Each parses with no error.
};

std::vector<Target> wire_targets();
std::vector<Target> text_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> targets = wire_targets();
  for (const Target& target : text_targets()) {
    targets.push_back(target);
  }
  return targets;
}

}  // namespace nfsordma::fuzz
