#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/remote.h"
#include "compare/record.h"

// What an experiment will do, decided before it touches anything.
namespace nfsordma::compare {

enum class Profile { quick, standard, thorough };
constexpr auto names(Profile /*unused*/) { return std::array{"quick", "standard", "thorough"}; }

// What the user asked for. Whatever is absent or empty comes from the profile.
struct Request {
  ExportName target;
  std::optional<agent::SshTarget> ssh;
  std::vector<std::string> mounts;
  std::optional<std::string> version;  // For the sides that name none.
  Profile profile = Profile::standard;
  std::vector<trial::Client> clients;
  std::vector<std::string> workloads;
  std::optional<unsigned> rounds;
  std::optional<Duration> time;
  std::optional<std::uint64_t> size;  // Of all the test files together.
  std::optional<unsigned> jobs;
  trial::Place place;  // The user, subfolder and timeout. The experiment fills in the rest.
};

struct PlannedSide {
  std::string name;
  mount::Spec spec;
};

struct Plan {
  std::vector<PlannedSide> sides;
  std::vector<trial::Client> clients;
  std::vector<Workload> workloads;
  std::vector<link::Test> link_tests;
  unsigned rounds = 0;
  unsigned files = 0;
  std::uint64_t file_size = 0;
};

// `cpu_count` bounds the default number of jobs.
Plan make_plan(const Request& request, unsigned cpu_count);

std::vector<std::string> workload_names();

// Indexes into the plan.
struct Turn {
  unsigned round;
  std::size_t client;
  std::size_t workload;
  std::size_t side;
};

// The sides of one workload run back to back, and in the reverse order every other round, so that neither always
// inherits the other's warm cache or unfinished writeback.
std::vector<Turn> schedule(const Plan& plan);

}  // namespace nfsordma::compare
