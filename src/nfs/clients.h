#pragma once

#include <vector>

#include "base/error.h"
#include "nfs/client.h"

// What the two implementations share.
namespace nfsordma::nfs {

std::unique_ptr<Client> connect_native(const Settings& settings);
std::unique_ptr<Client> connect_libnfs(const Settings& settings);

// Without empty names and ".". Throws on "..", and on a name that is too long.
std::vector<std::string> components(const std::string& path);

// "host:/export/path"
std::string path_in(const ExportName& name, const std::string& path);

Error not_a_file(const std::string& shown_path);

// As a kernel mount would list them.
std::string options_text(const Settings& settings, std::uint64_t read_size, std::uint64_t write_size);

}  // namespace nfsordma::nfs
