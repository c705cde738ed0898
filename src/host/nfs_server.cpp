#include "host/nfs_server.h"

#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"

namespace nfsordma::host {

std::vector<Listener> parse_portlist(std::string_view text) {
  std::vector<Listener> listeners;
  for (const std::string_view line : split(text, '\n')) {
    const auto parts = words(line);
    if (const auto port = parts.size() >= 2 ? parse_number(parts[1]) : std::nullopt) {
      add_once(listeners, Listener{std::string(parts[0]), static_cast<std::uint16_t>(*port)});
    }
  }
  return listeners;
}

std::vector<std::uint16_t> NfsServer::ports(std::string_view protocol) const {
  std::vector<std::uint16_t> found;
  for (const Listener& listener : listeners) {
    if (listener.protocol == protocol) {
      found.push_back(listener.port);
    }
  }
  return found;
}

bool NfsServer::listens_on_rdma(std::uint16_t port) const { return contains(listeners, Listener{"rdma", port}); }

NfsServer read_nfs_server(const Tree& tree) {
  NfsServer server{.listeners = parse_portlist(tree.read(portlist_path).value_or(""))};
  // Only root may read the number of threads.
  const auto threads = parse_number(tree.attribute(threads_path));
  server.is_running = threads ? *threads > 0 : !server.listeners.empty();
  return server;
}

}  // namespace nfsordma::host
