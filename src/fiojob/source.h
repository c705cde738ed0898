#pragma once

#include <string>
#include <vector>

#include "host/line.h"

// A job as the admin wrote it: in files, or on fio's command line.
namespace nfsordma::fiojob {

struct Setting {
  host::Line line;  // Its text is the setting as it was written.
  std::string key;
  std::string value;
};

struct WrittenSection {
  host::Line line;
  std::string name;
  std::vector<Setting> settings;
  bool starts_another_file = false;  // It then inherits nothing, and waits for all before it.
};

struct WrittenJob {
  std::vector<WrittenSection> sections;
  std::vector<std::string> notes;
};

// All that keeps a job from running, so that one message can list it.
class Obstacles {
 public:
  // `problem` follows the line's text in a sentence. Throws once there are too many to read.
  void add(const host::Line& line, const std::string& problem, const std::string& fix);
  void throw_if_any() const;

 private:
  struct Obstacle {
    std::string file;
    unsigned line = 0;
    std::string problem;
    std::string fix;

    bool operator==(const Obstacle&) const = default;
  };

  std::vector<Obstacle> all_;
};

// "-" is standard input. A file may also hold command lines, as they were pasted.
WrittenJob job_in_file(const std::string& path, Obstacles& obstacles);

// From the word `fio` on. The job files that it names are read too.
WrittenJob job_in_command(const std::vector<std::string>& command, Obstacles& obstacles);

}  // namespace nfsordma::fiojob
