#pragma once

#include <string>
#include <vector>

namespace nfsordma::fiojob {

// The parts of fio's list of paths, in which a backslash keeps a colon from ending one.
std::vector<std::string> paths_in(const std::string& list);

// What fio makes file names of, if a section has no other: letters, digits, dashes and underscores.
std::string plain_name(const std::string& name);

// Gives each of a job's files a name with no slash, for the one directory in which fio runs. Paths that differ get
// names that differ. It goes by their text, and never looks at them.
class FileNames {
 public:
  std::string of_file(const std::string& path);

  // For a filename_format, with its directory before it. The keywords stay.
  std::string of_format(const std::string& format, const std::string& job_name);

  // Those that the job names, in its order.
  std::vector<std::string> directories() const;

 private:
  std::string in_directory(const std::string& directory, const std::string& name);

  std::vector<std::string> directories_;
};

}  // namespace nfsordma::fiojob
