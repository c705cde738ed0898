#include "base/files.h"
#include "base/json.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace nfsordma::cli {
namespace {

// Relative to this program, in the build tree or an installed one, so that either can be moved.
std::string find_engine() {
  const std::string here = parent_of(resolve_path("/proc/self/exe"));
  for (const std::string& folder : {here, here + "/" NFSORDMA_ENGINE_FOLDER}) {
    if (const std::string path = folder + "/" NFSORDMA_ENGINE_FILE; path_exists(path)) {
      return resolve_path(path);
    }
  }
  const char* const why_not_built = NFSORDMA_ENGINE_MISSING;
  throw *why_not_built == '\0'
      ? cannot_test("the fio engine is not installed beside this program", "`cmake --install` installs both.")
      : cannot_test("the fio engine was not built: " + std::string(why_not_built));
}

Exit run_engine_path(const Arguments& arguments, Console& console) {
  arguments.operands(0, 0);
  const std::string path = find_engine();
  console.print(console.wants_json() ? pretty_json(with_schema({{"path", path}})) : path + "\n");
  return Exit::ok;
}

}  // namespace

Command engine_path_command() {
  return {.name = "engine-path",
          .summary = "print the path of the fio engine",
          .usages = {"engine-path"},
          .description = R"(
The engine lets fio drive an NFS server over RDMA or TCP with no mount. It runs only in the fio
release that it was built for. Its options: nfs_url, nfs_proto (tcp, rdma), nfs_version (3, 4.1),
nfs_client (native, libnfs) and nfs_connections.
)",
          .options = {},
          .examples = R"(
  fio --name=read --ioengine=external:$(nfsordma engine-path) --nfs_proto=rdma \
      --nfs_url=nfs://192.0.2.1/srv/export --rw=randread --size=1g --iodepth=16 --unlink=1
)",
          .run = run_engine_path};
}

}  // namespace nfsordma::cli
