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
class Job : NonMovable {
 public:
  explicit Job(thread_data& td);
  ~Job();

  // Once fio has allocated its buffers, and before it starts the job's clock.
  void get_ready();

  void open(fio_file& file);
  void close(fio_file& file);
  void unlink(const fio_file& file);

  enum class Queued { in_flight, finished, try_later };

  Queued queue(io_u& request);
  void commit();
  unsigned reap(unsigned least, unsigned most, std::optional<Duration> timeout);
  io_u* reaped(unsigned index);

 private:
  void expose_buffers_of(const thread_data& owner);
  nfs::File& open_on_server(const fio_file& file);
  nfs::File& opened(const fio_file& file);
  void ensure_data(const fio_file& file);
  Queued sync(io_u& request);
  void settle(const nfs::Completion& completion);

  thread_data& td_;
  nfs::Settings settings_;
  std::vector<io_u*> requests_;  // By tag.
  std::vector<io_u*> uncommitted_;
  std::vector<nfs::Completion> completions_;
  std::size_t unreaped_ = 0;
  std::string reported_;
  std::map<const fio_file*, std::unique_ptr<nfs::File>> files_;
  std::unique_ptr<nfs::Client> client_;
};

}  // namespace nfsordma::fio
