#include "trial/fio_run.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <cstdlib>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/version.h"
#include "fiojob/result.h"
#include "host/system.h"
#include "nfs/url.h"

namespace nfsordma::trial {
namespace {

fiojob::Options engine_options(const target::Target& target) {
  target::Target native = target;
  native.client = target::ClientKind::native;
  auto& version = native.source->spec.version;
  version = version == "4.2" ? "4.1" : version;
  nfs::Settings settings = target::user_space_settings(native);
  settings.name.path = normal_path(settings.name.path + "/" + target.subdirectory);
  fiojob::Options options{{"ioengine", "external:" + find_fio_engine()},
                          {"nfs_url", nfs::url_of(settings)},
                          {"nfs_proto", name_of(settings.transport)},
                          {"nfs_connections", std::to_string(settings.connections)}};
  for (const std::string name : {"register", "wait"}) {  // Only if given, since an older engine has neither.
    if (const auto value = native.source->spec.options.value(name)) {
      options.emplace_back("nfs_" + name, *value);
    }
  }
  return options;
}

}  // namespace

FioRun::FioRun(const std::vector<std::string>& options, const std::string& job, const std::function<void()>& prepare) {
  check(::pwrite(job_.descriptor(), job.data(), job.size(), 0), "pass the job to fio");
  const auto in_child = [&] {
    check(::fcntl(counters_.descriptor(), F_SETFD, 0), "pass a file to fio");
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the child has one thread.
    ::setenv(counters::counters_variable, std::to_string(counters_.descriptor()).c_str(), 1);
    prepare();
  };
  std::vector<std::string> arguments{"fio", "--eta=never"};
  append(arguments, options);
  child_.emplace(arguments, Streams{job_.descriptor(), output_.descriptor(), errors_.descriptor()}, in_child);
}

std::optional<std::string> FioRun::wait(Duration time, Exit on_failure) {
  const auto status = child_->wait(Deadline(time));
  if (status && *status != 0) {
    // What went wrong is among the lines in which fio describes its jobs.
    std::string output = errors_.text();
    const std::string text = fiojob::parts_of(output_.whole()).text;
    for (const std::string_view line : split(text, '\n')) {
      output += mentions(line, {"fio:", "error", "verify", "bad "}) ? " " + std::string(line) : "";
    }
    const std::string said(trim(output).substr(0, 600));
    throw Error(on_failure, "fio failed: " + (said.empty() ? fmt::format("exit status {}", *status) : said));
  }
  return status ? std::optional(output_.whole()) : std::nullopt;
}

bool FioRun::engine_has_begun() const {
  char first = 0;
  return ::pread(counters_.descriptor(), &first, 1, 0) == 1;
}

counters::MountCounters FioRun::engine_counters() const {
  counters::MountCounters sum;
  const std::string lines = counters_.whole();
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) {
      const auto counters = decode<counters::MountCounters>(parse_json(line));
      (sum += counters).options = counters.options;
    }
  }
  return sum;
}

fiojob::JobGroup through_kernel(fiojob::JobGroup group) {
  for (fiojob::Section& section : group.sections) {
    if (section.value("ioengine") == fiojob::our_engine) {
      section.set("ioengine", "psync");
    }
  }
  return group;
}

// Threads, so that no job outlives fio itself.
std::string job_text(const fiojob::JobGroup& group, const fiojob::Options& more) {
  fiojob::Options options{{"thread", "1"}, {"lat_percentiles", "1"}, {"disk_util", "0"}, {"verify_state_save", "0"}};
  append(options, more);
  return group.text(options);
}

std::string job_text_for(const target::Target& target, const fiojob::JobGroup& group) {
  return job_text(group, group.uses_our_engine() ? engine_options(target) : fiojob::Options());
}

// fio runs as the user, unless it uses our engine. The engine is told the user, and needs root for a reserved port.
std::function<void()> entering(const target::OpenTarget& opened, const fiojob::JobGroup& group) {
  // If fio reads a size differently from nfsordma, it still cannot fill the export. The rest is for its output, or
  // for logs, which may have a line for each request.
  const rlim_t largest = fiojob::JobFile{{group}}.space() + (group.has_logs() ? 64_GiB : 256_MiB);
  return [&opened, largest, as_user = !group.uses_our_engine()] {
    check(::chdir(opened.path().c_str()), "enter", opened.target().text());
    const rlimit limit{largest, largest};
    ::setrlimit(RLIMIT_FSIZE, &limit);  // It fails only if the limit is lower already.
    if (as_user) {
      target::become(opened.target().identity);
    }
  };
}

std::string fio_version(const std::string& purpose) {
  if (!find_program("fio")) {
    throw cannot_test(purpose + " needs fio, which is not installed",
                      "Run: " + host::read_distribution({}).install_command(host::Package::fio));
  }
  return std::string(trim(output_of({"fio", "--version"}, 30s)));
}

std::string find_fio_engine() {
  // It does not look, either: a copy that was sent here runs from a directory in which anyone can write.
  if (is_portable()) {
    throw cannot_test("the portable build has no fio engine, since an engine fits only one release of fio",
                      "Build nfsordma from source, or install its Debian packages.");
  }
  const std::string here = parent_of(resolve_path("/proc/self/exe"));
  for (const std::string& directory : {here, here + "/" NFSORDMA_ENGINE_DIRECTORY}) {
    if (const std::string path = directory + "/" NFSORDMA_ENGINE_FILE; path_exists(path)) {
      return resolve_path(path);
    }
  }
  if (const char* const why_not_built = NFSORDMA_ENGINE_MISSING; *why_not_built != '\0') {
    throw cannot_test("the fio engine was not built: " + std::string(why_not_built));
  }
  throw cannot_test("the fio engine is not installed beside this program",
                    "Install the package nfsordma-fio. From source, `cmake --install` installs both.");
}

}  // namespace nfsordma::trial
