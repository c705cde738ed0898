#include "base/socket.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include "base/error.h"

namespace nfsordma {
namespace {

void set_option(const Fd& socket, int level, int option, int value) {
  check(::setsockopt(socket.get(), level, option, &value, sizeof value), "set a socket option");
}

Address address_of(const Fd& socket, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  check(query(socket.get(), reinterpret_cast<sockaddr*>(&storage), &size), "read a socket's address");
  return Address(*reinterpret_cast<sockaddr*>(&storage));
}

}  // namespace

Fd tcp_socket(int family) {
  Fd socket(check(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a TCP socket"));
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

Fd tcp_connect(const Address& peer, const Deadline& deadline) {
  return tcp_connect(tcp_socket(peer.family()), peer, deadline);
}

Fd tcp_connect(Fd socket, const Address& peer, const Deadline& deadline) {
  int code = ::connect(socket.get(), peer.get(), peer.size()) == 0 ? 0 : errno;
  if (code == EINPROGRESS) {
    socklen_t size = sizeof code;
    code = ETIMEDOUT;
    if (wait_writable(socket.get(), deadline)) {
      check(::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size), "read a socket's state");
    }
  }
  check_code(code, "connect over TCP to", peer.text());
  return socket;
}

Fd tcp_listen(const Address& local) {
  Fd socket = tcp_socket(local.family());
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (local.is_ipv6()) {
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  }
  const std::string name = local.text();
  check(::bind(socket.get(), local.get(), local.size()), "listen over TCP on", name);
  check(::listen(socket.get(), SOMAXCONN), "listen over TCP on", name);
  return socket;
}

std::optional<Fd> tcp_accept(const Fd& listener, const Deadline& deadline) {
  while (wait_readable(listener.get(), deadline)) {
    if (Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)); socket) {
      return socket;
    }
    if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
      throw os_error(errno, "accept a TCP connection");
    }
  }
  return std::nullopt;
}

Address local_address(const Fd& socket) { return address_of(socket, ::getsockname); }

Address peer_address(const Fd& socket) { return address_of(socket, ::getpeername); }

Address source_address_for(const Address& peer) {
  const Fd socket(check(::socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  const Address target = peer.with_port(9);  // Any port does: connecting a UDP socket only picks the route.
  const std::string name = peer.host();
  check(::connect(socket.get(), target.get(), target.size()), "find a route to", name);
  return local_address(socket).with_port(0);
}

}  // namespace nfsordma
