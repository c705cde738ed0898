#pragma once

#include <string>
#include <vector>

#include "nfs/client.h"

struct fio_file;
struct thread_data;

// fio sizes and lays out only files that the kernel can see. For ours, it is done here, by the same rules.
namespace nfsordma::fio {

// ioengine_ops::setup: before any job runs, gives every file its size, and data if the job reads it.
void prepare_files(thread_data& td, const nfs::Settings& settings);

// Opens a file, making it and its directories if need be and if the job allows it.
std::unique_ptr<nfs::File> open_for_job(nfs::Client& client, const thread_data& td, const fio_file& file, bool write);

// Whether the job needs data in its files before it starts.
bool needs_data(const thread_data& td);

// Appends incompressible data until the file has that size, through a client of its own. It never overwrites a byte.
void lay_out(const thread_data& td, const fio_file& file, nfs::Settings settings, std::uint64_t size);

}  // namespace nfsordma::fio
