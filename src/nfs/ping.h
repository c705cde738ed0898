#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "host/nfs.h"
#include "nfs/server_facts.h"

// Questions that any NFS server answers to anyone: they need no export, no mount and no root.
namespace nfsordma::nfs {

struct TransportAddress {
  Address server;  // With its port.
  Transport transport = Transport::tcp;
  Duration timeout = 5s;  // For the connection, and for each call.
};

// A server that refuses this host, as Linux does one that is in no export, tells only that it has NFSv4.
inline constexpr const char* unknown_minor = "4";

// Among "3", "4.0", "4.1", "4.2" and `unknown_minor`. Throws if it cannot connect.
std::vector<std::string> offered_versions(const TransportAddress& address);

// False only if the list rules that version out.
bool may_offer(const std::vector<std::string>& offered, const std::string& version);

// A server that has refused a call may not have fetched it.
enum class Echo { arrived, refused, lost };

// Sends a NULL call with that much padding. Throws if it cannot connect.
Echo ping(const TransportAddress& address, const std::string& version, std::size_t padding);

// The median over a fraction of a second, with one NULL call at a time.
Duration time_round_trip(const TransportAddress& address, const std::string& version);

ServerIdentity identify_server(const TransportAddress& address);

// Only over RDMA.
rpc::Grant ask_for_credits(const TransportAddress& address, const std::string& version);

}  // namespace nfsordma::nfs
