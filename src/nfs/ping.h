#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "host/nfs.h"

// Questions that any NFS server answers to anyone: they need no export, no mount and no root.
namespace nfsordma::nfs {

struct TransportAddress {
  Address server;  // With its port.
  Transport transport = Transport::tcp;
  Duration timeout = 5s;  // For the connection, and for each call.
};

// Among "3", "4.0", "4.1" and "4.2". Throws if it cannot connect.
std::vector<std::string> offered_versions(const TransportAddress& address);

// Sends a NULL call with that much padding. Returns whether a reply came, and throws if it cannot connect.
bool ping(const TransportAddress& address, const std::string& version, std::size_t padding);

// What an NFSv4.1 client recognises a server by, whatever its address (RFC 8881, section 2.10.5).
std::string server_owner(const TransportAddress& address);

}  // namespace nfsordma::nfs
