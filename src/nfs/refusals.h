#pragma once

#include "base/error.h"
#include "nfs/client.h"

// The errors for a server that refuses us, the same from every client.
namespace nfsordma::nfs {

Error no_listener(const Address& server, Transport transport);

// Asks the server what it does export, for a few seconds.
Error not_exported(const ExportName& name, const Address& server);

// For an error on the way into an export. Any other is returned as it is.
Error explain_refusal(const Error& error, const Settings& settings);

}  // namespace nfsordma::nfs
