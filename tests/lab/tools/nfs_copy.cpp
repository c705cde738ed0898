// nfs_copy put|get native|libnfs tcp|rdma URL DIRECTORY NAME...
// Copies whole files between a local directory and an export, each as a single request, so that a test chooses its
// length.

#include <algorithm>
#include <cstdio>

#include "base/enum.h"
#include "base/error.h"
#include "base/files.h"
#include "base/memory.h"
#include "nfs/url.h"

namespace nfsordma {
namespace {

std::size_t transfer(nfs::Client& client, const nfs::Request& request) {
  client.queue(request);
  nfs::Completion done{};
  while (client.reap({&done, 1}, 1s) == 0) {
  }
  if (done.result < 0) {
    throw cannot_test(client.last_failure());
  }
  return static_cast<std::size_t>(done.result);
}

void copy_files(const std::vector<std::string>& words) {
  nfs::Settings settings = nfs::parse_url(words.at(3)).settings;
  settings.implementation = from_name<nfs::Implementation>(words.at(1)).value();
  settings.transport = from_name<Transport>(words.at(2)).value();
  settings.address = Address::look_up(settings.name.host);
  const PageBuffer memory(5_MiB);
  const auto buffer = memory.bytes().subspan(1);  // No alignment is needed.
  const auto client = nfs::connect(settings);
  client->expose(memory.bytes());

  const bool put = words.at(0) == "put";
  for (const std::string& name : std::span(words).subspan(5)) {
    const std::string local = words.at(4) + "/" + name;
    auto file = client->open(
        name, {.write = put, .create = put ? nfs::Create::exclusively : nfs::Create::never, .permissions = 0644});
    if (put) {
      const std::string content = read_file(local);
      std::copy_n(reinterpret_cast<const std::byte*>(content.data()), content.size(), buffer.begin());
      transfer(*client, {true, 0, file.get(), 0, buffer.first(content.size())});
    } else {
      // One byte more than there is, to meet the end of the file.
      const std::size_t length =
          transfer(*client, {false, 0, file.get(), 0, buffer.first(client->stat(name)->size + 1)});
      write_atomically(local, {reinterpret_cast<const char*>(buffer.data()), length});
    }
    client->close(std::move(file));
  }
}

}  // namespace
}  // namespace nfsordma

int main(int argc, char** argv) {
  try {
    nfsordma::copy_files({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
