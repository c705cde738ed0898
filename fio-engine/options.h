#pragma once

#include "nfs/client.h"

struct fio_option;
struct thread_data;

namespace nfsordma::fio {

// For ioengine_ops.
fio_option* option_table();
int option_struct_size();

// From the job's options. Throws on whatever this engine cannot honour, so that nothing is silently ignored.
nfs::Settings read_settings(const thread_data& td);

}  // namespace nfsordma::fio
