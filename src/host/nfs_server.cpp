#include "host/nfs_server.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace nfsordma::host {

std::vector<Listener> parse_portlist(std::string_view text) {
  std::vector<Listener> listeners;
  for (const std::string_view line : split(text, '\n')) {
    const auto parts = words(line);
    if (const auto port = parts.size() >= 2 ? parse_number(parts[1]) : std::nullopt) {
      const Listener listener{std::string(parts[0]), static_cast<std::uint16_t>(*port)};
      if (std::find(listeners.begin(), listeners.end(), listener) == listeners.end()) {
        listeners.push_back(listener);
      }
    }
  }
  return listeners;
}

std::vector<Listener> read_listeners() { return parse_portlist(read_attribute(portlist_path).value_or("")); }

bool nfs_server_is_running() {
  // Only root may read the number of threads.
  const auto threads = read_attribute("/proc/fs/nfsd/threads");
  return threads ? parse_number(*threads) > 0 : !read_listeners().empty();
}

std::vector<ActiveExport> parse_etab(std::string_view text) {
  std::vector<ActiveExport> exports;
  for (const std::string_view line : split(text, '\n')) {
    const auto parts = words(line);
    if (parts.size() >= 2 && parts[1].ends_with(')')) {
      const auto [client, options] = split_once(parts[1].substr(0, parts[1].size() - 1), '(');
      exports.push_back({unescape_octal(parts[0]), std::string(client), std::string(options)});
    }
  }
  return exports;
}

std::vector<ActiveExport> read_active_exports() {
  const std::string etab = "/var/lib/nfs/etab";
  return parse_etab(path_exists(etab) ? read_file(etab) : "");
}

}  // namespace nfsordma::host
