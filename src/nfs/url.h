#pragma once

#include "nfs/client.h"

namespace nfsordma::nfs {

// nfs://HOST[:PORT]/PATH[?NAME=VALUE[&...]], as libnfs and fio's own nfs engine write it.
// Every argument is either honoured or refused. The settings lack their address: the host is not looked up.
struct Url {
  Settings settings;
  bool names_version = false;
};

Url parse_url(const std::string& text);

// With the server as its address. It holds nothing that fio would take for a comment or a variable.
std::string url_of(const Settings& settings);

}  // namespace nfsordma::nfs
