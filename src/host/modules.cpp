#include "host/modules.h"

#include <fmt/format.h>

#include "base/fact.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "host/system.h"

namespace nfsordma::host {
namespace {

std::string module_in(std::string_view index_line) {
  const std::string file = name_of_file(std::string(split_once(index_line, ':').first));
  return file.substr(0, file.find('.'));
}

bool matters(std::string_view index_line) {
  return is_one_of(module_in(index_line), {"rpcrdma", "ib_core", "rdma_rxe", "siw", "sunrpc"});
}

// In upstream kernels xprtrdma and svcrdma are aliases of rpcrdma, and the names by which the kernel requests it.
bool is_rpcrdma(std::string_view name) { return is_one_of(name, {"rpcrdma", "xprtrdma", "svcrdma"}); }

bool blocks_rpcrdma(std::string_view line) {
  const auto parts = words(line);
  if (parts.size() < 2 || !is_rpcrdma(parts[1])) {
    return false;
  }
  // An `install` command may load it in a way of its own.
  return (parts[0] == "blacklist" && parts[1] == "rpcrdma") || (parts[0] == "alias" && parts.back() == "off") ||
         (parts[0] == "install" && !mentions(line, {"modprobe", "insmod"}));
}

std::string blacklists_in(std::string_view command_line) {
  std::string kept;
  for (const std::string_view word : words(command_line)) {
    if (const auto [key, list] = split_once(word, '=');
        key.ends_with("blacklist") && any_of(split(list, ','), is_rpcrdma)) {
      kept += fmt::format("{}\n", word);
    }
  }
  return kept;
}

// NixOS keeps only the running kernel's.
std::string module_directory(const Tree& tree) {
  const std::string on_nixos = "/run/booted-system/kernel-modules/lib/modules";
  return tree.shows(on_nixos) ? on_nixos : "/lib/modules";
}

}  // namespace

std::string KernelModules::file_of(std::string_view module) const {
  const Line* entry = first_of(entries, [&](const Line& line) { return module_in(line.text) == module; });
  return entry == nullptr ? "" : std::string(split_once(entry->text, ':').first);
}

// A distribution keeps its modules under kernel/. Those of a vendor or of DKMS are under updates/ or extra/.
bool KernelModules::is_vendors(std::string_view module) const {
  return !file_of(module).empty() && !file_of(module).starts_with("kernel/");
}

bool KernelModules::mixes_stacks() const {
  return is_vendors("ib_core") && !file_of("rpcrdma").empty() && !is_vendors("rpcrdma");
}

// "updates/dkms/rpcrdma.ko: updates/dkms/mlx_compat.ko". A real one needs rdma_cm.
bool KernelModules::has_dummy_rpcrdma() const {
  return is_vendors("rpcrdma") && any_of(entries, [](const Line& line) {
           const std::string_view needs = split_once(line.text, ':').second;
           return module_in(line.text) == "rpcrdma" && mentions(needs, {"compat"}) && !mentions(needs, {"rdma_cm"});
         });
}

KernelModules read_kernel_modules(const Tree& tree, const std::string& release) {
  const std::string directory = fmt::format("{}/{}", module_directory(tree), release);
  KernelModules modules{release, directory + "/modules.dep"};
  const auto index = tree.read(modules.index, [](auto content) { return keep_lines(content, matters); });
  if (!index) {
    throw cannot_test("there is no " + modules.index);
  }
  modules.entries = lines_of(modules.index, *index);
  std::erase_if(modules.entries, [](const Line& line) { return line.text.empty(); });
  append(modules.entries, tree.grep(directory + "/modules.builtin", matters));
  return modules;
}

std::string read_kernel_release(const Tree& tree) {
  if (std::string release = tree.attribute("/proc/sys/kernel/osrelease"); !release.empty()) {
    return release;
  }
  const auto installed = tree.list("/lib/modules");
  if (installed.size() != 1) {
    throw cannot_test("the running kernel's release is not known");
  }
  return installed.front();
}

std::vector<Line> read_rpcrdma_blocks(const Tree& tree) {
  std::vector<Line> blocks;
  std::vector<std::string> taken;  // A file hides those of the same name in later directories.
  for (const std::string directory : {"/etc/modprobe.d", "/run/modprobe.d", "/usr/lib/modprobe.d", "/lib/modprobe.d"}) {
    for (const std::string& name : tree.names_in(directory)) {
      if (name.ends_with(".conf") && !contains(taken, name)) {
        taken.push_back(name);
        append(blocks, tree.grep(fmt::format("{}/{}", directory, name), blocks_rpcrdma));
      }
    }
  }
  if (const auto listed = tree.peek("/proc/cmdline", blacklists_in); listed && !listed->empty()) {
    blocks.push_back({"/proc/cmdline", 0, std::string(trim(*listed))});
  }
  return blocks;
}

MultipathClient read_multipath_client(const Tree& tree) {
  const std::string sunrpc = "/sys/module/sunrpc";
  MultipathClient client;
  for (const char* program : {"vastnfs-ctl", "dellnfs-ctl"}) {
    client.program = has_program(tree, program) ? program : client.program;
  }
  client.is_loaded = tree.shows(sunrpc + "/parameters/nfs_bundle_version") ||
                     tree.shows(sunrpc + "/parameters/nfs_bundle_git_version") ||
                     mentions(tree.attribute(sunrpc + "/taint"), {"O"});  // Out of the kernel's tree.
  client.is_shadowed = !client.is_loaded && tree.shows(sunrpc);
  client.is_built = Fact<std::optional<bool>>::from([&] {
                      return read_kernel_modules(tree, read_kernel_release(tree)).is_vendors("sunrpc");
                    }).or_empty();
  return client;
}

}  // namespace nfsordma::host
