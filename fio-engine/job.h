#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nfs/client.h"

struct fio_file;
struct io_u;
struct thread_data;

namespace nfsordma::fio {

// One fio job's connection to the server, and its open files. It lives in the job's own thread or process.
class Job : Pinned {
 public:
  explicit Job(thread_data& td);

  // Once fio has allocated its buffers.
  void expose_buffers();

  void open(fio_file& file);
  void close(fio_file& file);
  void unlink(const fio_file& file);

  // Returns whether the request is in flight. A sync is finished at once.
  bool queue(io_u& request);
  void commit();
  unsigned reap(unsigned least, unsigned most, std::optional<Duration> timeout);
  io_u* reaped(unsigned index);

 private:
  void ensure_data(fio_file& file);
  void settle(const nfs::Completion& completion);

  thread_data& td_;
  nfs::Settings settings_;
  std::vector<io_u*> requests_;  // By tag.
  std::vector<io_u*> uncommitted_;
  std::vector<nfs::Completion> completions_;
  std::string reported_;
  std::map<const fio_file*, std::unique_ptr<nfs::File>> files_;
  std::unique_ptr<nfs::Client> client_;
};

}  // namespace nfsordma::fio
