#include "host/nfs_utils.h"

#include <unistd.h>

#include <cstring>

#include "base/fact.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "host/system.h"

namespace nfsordma::host {
namespace {

bool program_mentions(const std::string& name, std::initializer_list<std::string_view> marks) {
  const auto path = find_program(name);
  if (!path) {
    throw cannot_test(name + " is not installed");
  }
  return mentions(read_file(*path), marks);
}

bool keeps_subsections() {
  constexpr std::string_view sample = "[s \"a\"]\nk=first\n[s \"b\"]\nk=second\n";
  const Capture file;
  check(::write(file.descriptor(), sample.data(), sample.size()), "write a file in memory");
  const std::string path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file.descriptor());
  const std::string kept = output_of({"nfsconf", "--file", path, "--dump"}, 5s);
  if (!mentions(kept, {"second"})) {
    throw cannot_test("nfsconf did not read the sample");
  }
  return mentions(kept, {"first"});
}

struct Difference {
  const char* name;
  bool (*ask_programs)();
  const char* version;
  // The first release of each distribution that has it. 0 where that depends on the minor release.
  unsigned debian;
  unsigned ubuntu;
  unsigned rhel;
};

// In the order of Feature.
constexpr std::array<Difference, 6> differences{{
    {"nfs-conf", [] { return program_mentions("rpc.nfsd", {"nfs.conf"}); }, "2.1.1", 12, 22, 7},
    {"drop-ins", [] { return program_mentions("rpc.nfsd", {"conf_init_dir", "%s.d"}); }, "2.5.2", 12, 22, 0},
    {"subsections", keeps_subsections, "2.8.3", 13, 26, 10},
    {"xprtsec", [] { return program_mentions("exportfs", {"xprtsec"}); }, "2.6.3", 13, 24, 0},
    {"reexport", [] { return program_mentions("exportfs", {"reexport"}); }, "2.6.3", 13, 24, 0},
    {"sign-fh", [] { return program_mentions("exportfs", {"sign_fh"}); }, "2.9.1", 0, 0, 0},
}};

unsigned first_release(const Difference& difference, const Distribution& distribution) {
  switch (distribution.family) {
    case Distribution::Family::debian:
      return difference.debian;
    case Distribution::Family::ubuntu:
      return difference.ubuntu;
    case Distribution::Family::rhel:
      return difference.rhel;
    default:
      return 0;
  }
}

// "2.8.3-1", of "Version: 1:2.8.3-1". Empty if dpkg does not tell.
std::string packaged_version(const Tree& tree) {
  bool is_ours = false;
  const auto lines = tree.grep("/var/lib/dpkg/status", [&](std::string_view line) {
    is_ours = line.starts_with("Package:") ? trim(line) == "Package: nfs-common" : is_ours;
    return is_ours && (line.starts_with("Package:") || line.starts_with("Version:"));
  });
  return lines.size() < 2 ? "" : std::string(trim(split(lines[1].text, ':').back()));
}

}  // namespace

std::optional<bool> nfs_utils_has(const Tree& tree, Feature feature) {
  const Difference& difference = differences.at(static_cast<std::size_t>(feature));
  const auto answer = Fact<std::string>::from([&] {
    return tree.ask(std::string("nfs-utils-") + difference.name,
                    [&] { return difference.ask_programs() ? "yes" : "no"; });
  });
  if (const std::string_view said = trim(answer.or_empty()); !said.empty()) {
    return said == "yes";
  }
  if (const std::string version = packaged_version(tree); !version.empty()) {
    return ::strverscmp(version.c_str(), difference.version) >= 0;
  }
  const Distribution distribution = read_distribution(tree);
  const unsigned first = first_release(difference, distribution);
  return first == 0 || !distribution.release ? std::nullopt : std::optional(*distribution.release >= first);
}

}  // namespace nfsordma::host
