#include "fiojob/reader.h"

#include <map>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fiojob/file_names.h"
#include "fiojob/sizes.h"
#include "fiojob/source.h"
#include "fiojob/values.h"

namespace nfsordma::fiojob {
namespace {

constexpr std::string_view accepted_engines = "sync psync vsync pvsync pvsync2 libaio io_uring posixaio mmap splice";
constexpr std::size_t longest_setting = 4096;
constexpr std::size_t most_named_files = 512;
constexpr const char* files_for_opendir = "16";

// A section while it is read. Each starts as a copy of the global one.
struct Draft {
  Section section;
  unsigned kb_base = 1024;
  std::vector<std::string> directories;
  std::vector<std::string> files;  // fio adds each `filename` to those that a job has, and so do we.
  std::optional<Setting> format;
  std::optional<Setting> opendir;
  std::optional<Setting> wait_for;
  host::Line line;
};

std::string engine_for(const std::string& value) {
  // A path is never loaded: our own copy is. fio's own NFS client has no RDMA, and ours takes its place.
  if (name_of_file(replace_all(value, "external:", "")) == NFSORDMA_ENGINE_FILE || value == "nfs") {
    return our_engine;
  }
  if (is_one_of(value, {"aio", "windowsaio", "solarisaio"})) {
    return "libaio";
  }
  if (value.starts_with("file") || value.starts_with("dir")) {
    throw bad_input("moves no data, so its bytes cannot be proved",
                    "Use --workload metadata, or run fio under `nfsordma run`.");
  }
  if (!contains(words(accepted_engines), value)) {
    throw bad_input("is no engine for plain file I/O",
                    fmt::format("Use one of {}, or nfsordma's own.", replace_all(accepted_engines, " ", ", ")));
  }
  return value;
}

// Of the values that fio has for these options, some are not for NFS.
void require_use_on_nfs(const std::string& key, const std::string& value) {
  if ((key == "rw" && mentions(value, {"trim"})) || (key == "zonemode" && value == "zbd") ||
      (key == "iomem" && value.starts_with("cuda"))) {
    throw bad_input("needs a device that NFS is not", "Remove it, or give it another value.");
  }
  if (key == "rw" && !is_one_of(split_once(value, ':').first,
                                {"read", "write", "rw", "readwrite", "randread", "randwrite", "randrw"})) {
    throw bad_input("is no pattern of fio's", "Use read, write, rw, randread, randwrite or randrw.");
  }
}

class JobReader {
 public:
  JobFile read(const std::function<WrittenJob(Obstacles&)>& source, std::uint64_t assumed_size) {
    const WrittenJob written = source(obstacles_);
    notes_ = written.notes;
    for (const WrittenSection& section : written.sections) {
      take_section(section);
    }
    std::vector<Section> sections = transformed(jobs_, [](const Draft& each) { return each.section; });
    settle_sizes(sections, assumed_size);
    JobFile job{group(sections)};
    obstacles_.throw_if_any();
    if (job.groups.empty()) {
      throw bad_input(
          jobs_.empty() ? "there is no job to run" : "the job only creates files, so it has nothing to measure",
          "A job is a section other than [global]. On a command line, --name starts one.");
    }
    job.notes = notes();
    return job;
  }

 private:
  void take_section(const WrittenSection& written) {
    if (written.starts_another_file) {
      global_ = {};
      must_wait_ = true;
    }
    Draft draft = global_;
    draft.section.name = written.name;
    draft.line = written.line;
    // fio reads some options before the others of their section.
    std::vector<Setting> settings = written.settings;
    std::stable_partition(settings.begin(), settings.end(), [](const Setting& each) {
      return is_one_of(each.key, {"kb_base", "directory", "ioengine"});
    });
    for (const Setting& setting : settings) {
      attempt(setting.line, [&] { take_setting(draft, setting); });
    }
    if (written.name == "global") {
      global_ = draft;
      return;
    }
    attempt(draft.opendir.value_or(draft.format.value_or(Setting{draft.line})).line, [&] { name_files(draft); });
    if (std::exchange(must_wait_, false)) {
      draft.section.set("stonewall", "1");
    }
    jobs_.push_back(draft);
  }

  void attempt(const host::Line& line, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      obstacles_.add(line, error.what(), error.fix());
    }
  }

  void take_setting(Draft& draft, Setting setting) {
    const auto option = find_option(setting.key);
    if (!option) {
      throw bad_input("is no option that nfsordma knows", "Correct its name, or remove it. fio 3.41's are known.");
    }
    setting.key = option->name;
    setting.value = with_variables(setting.value);
    if (setting.value.size() > longest_setting) {
      throw bad_input(fmt::format("is longer than the {} characters that fio takes", longest_setting), "Shorten it.");
    }
    switch (option->treatment) {
      case Treatment::refused:
        if (setting.value != "0") {
          throw bad_input(std::string(option->why), std::string(option->fix));
        }
        return add_once(dropped_["0 turns that off"], setting.key);
      case Treatment::dropped:
        return add_once(dropped_[option->why], setting.key);
      case Treatment::path:
        return take_path(draft, setting);
      case Treatment::log:
        return draft.section.set_log(setting.key, plain_name(name_of_file(setting.value)));
      case Treatment::of_logs:
        return draft.section.set_log(setting.key, plain_value(*option, setting.value, draft.kb_base));
      default:
        return keep(draft, *option, setting);
    }
  }

  void take_path(Draft& draft, const Setting& setting) {
    if (setting.key == "directory") {
      draft.directories = paths_in(setting.value);
    } else if (setting.key == "filename") {
      for (const std::string& path : paths_in(setting.value)) {
        if (draft.files.size() == most_named_files) {
          throw bad_input(fmt::format("makes more than {} named files", most_named_files), "Use nrfiles instead.");
        }
        draft.files.push_back(names_.of_file(draft.directories.empty() ? path : draft.directories[0] + "/" + path));
      }
    } else {
      (setting.key == "opendir" ? draft.opendir : draft.format) = setting;
    }
  }

  void keep(Draft& draft, const KnownOption& option, const Setting& setting) {
    Section& section = draft.section;
    const std::string& key = option.name;
    if (key == "wait_for") {
      draft.wait_for = setting;
      return;
    }
    if (key == "ioengine") {
      return set_engine(section, setting.value);
    }
    // Of a range of delays, the shortest. iomem may name a file to map, where plain memory does as well.
    const std::size_t end = key == "iomem" || key == "startdelay" ? setting.value.find_first_of(":-") : SIZE_MAX;
    if (end < setting.value.size()) {
      add_once(notes_, fmt::format("The job runs with {}={}.", key, printable(setting.value.substr(0, end))));
    }
    const std::string value = plain_value(option, setting.value.substr(0, end), draft.kb_base);
    require_use_on_nfs(key, value);
    if (key == "kb_base") {
      if (!is_one_of(value, {"1000", "1024"})) {
        throw bad_input("is neither 1000 nor 1024", "Correct the value.");
      }
      draft.kb_base = value == "1000" ? 1000 : 1024;
    } else if (key == "buffered") {
      section.set("direct", value == "0" ? "1" : "0");
    } else {
      section.set(key, value);
    }
  }

  void set_engine(Section& section, const std::string& given) {
    const std::string engine = engine_for(given);
    if (engine != given && !mentions(given, {NFSORDMA_ENGINE_FILE})) {
      add_once(notes_, fmt::format("The engine {} runs in place of {}.", engine, given));
    }
    if (section.value("ioengine") != engine) {
      std::erase_if(section.options,
                    [](const auto& each) { return find_option(each.first)->treatment == Treatment::of_engine; });
    }
    section.set("ioengine", engine);
  }

  void name_files(Draft& draft) {
    Section& section = draft.section;
    if (!draft.files.empty()) {
      return section.set("filename", join(draft.files, ":"));
    }
    if (draft.opendir) {
      section.set("nrfiles", section.value("nrfiles").value_or(files_for_opendir));
      add_once(notes_, fmt::format("opendir is not read: the job gets {} instead.",
                                   count_of(section.number("nrfiles"), "new file")));
      return section.set("filename_format", names_.of_format(draft.opendir->value + "/file.$filenum", ""));
    }
    std::string format = draft.format ? draft.format->value : default_format;
    // fio deals its jobs out over the directories, so that even one name makes several files.
    if (draft.directories.size() > 1 && !mentions(lower_case(format), {"$jobnum"})) {
      format += ".$jobnum";
    }
    const std::string directory = draft.directories.empty() ? "" : join(draft.directories, " and ") + "/";
    if (const std::string flat = names_.of_format(directory + format, section.name); flat != section.files()) {
      section.set("filename_format", flat);
    }
  }

  // A job that waits for another runs after that one's whole group.
  std::vector<JobGroup> group(const std::vector<Section>& sections) {
    std::vector<JobGroup> groups;
    std::map<std::string, std::size_t> group_of;
    std::size_t first = 0;  // Since the last stonewall.
    for (std::size_t index = 0; index < sections.size(); ++index) {
      Section section = sections[index];
      first = section.is_on("stonewall") ? groups.size() : first;
      std::size_t place = first;
      if (const auto& wait_for = jobs_[index].wait_for; wait_for && !group_of.contains(wait_for->value)) {
        obstacles_.add(wait_for->line, "names no job before this one", "Correct the name, or use stonewall.");
      } else if (wait_for) {
        place = std::max(place, group_of[wait_for->value] + 1);
      }
      group_of[section.name] = place;
      groups.resize(std::max(groups.size(), place + 1));
      if (section.is_on("create_only")) {
        add_once(notes_, fmt::format("The job [{}] only creates files, so it is not measured.", section.name));
        continue;
      }
      section.remove("stonewall");
      groups[place].sections.push_back(section);
      if ((section.value("ioengine") == our_engine) != groups[place].uses_our_engine()) {
        obstacles_.add(jobs_[index].line, "runs beside a job that uses another NFS client", "Add stonewall to it.");
      }
    }
    std::erase_if(groups, [](const JobGroup& each) { return each.sections.empty(); });
    return groups;
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> all = notes_;
    if (const auto moved = names_.directories(); !moved.empty()) {
      all.push_back(fmt::format("The job's files go into the scratch directory, and not into {}{}.", moved.front(),
                                moved.size() > 1 ? fmt::format(" and {} more", moved.size() - 1) : ""));
    }
    for (const auto& [why, keys] : dropped_) {
      all.push_back(fmt::format("Dropped from the job: {}, since {}.", join(keys, ", "), why));
    }
    return all;
  }

  Obstacles obstacles_;
  FileNames names_;
  Draft global_;
  bool must_wait_ = false;
  std::vector<Draft> jobs_;
  std::vector<std::string> notes_;
  std::map<std::string_view, std::vector<std::string>> dropped_;  // By the reason.
};

}  // namespace

JobFile read_job_file(const std::string& path, std::uint64_t assumed_size) {
  return JobReader().read([&](Obstacles& obstacles) { return job_in_file(path, obstacles); }, assumed_size);
}

JobFile read_job_command(const std::vector<std::string>& command, std::uint64_t assumed_size) {
  return JobReader().read([&](Obstacles& obstacles) { return job_in_command(command, obstacles); }, assumed_size);
}

}  // namespace nfsordma::fiojob
