#pragma once

#include "base/error.h"
#include "nfs/client.h"

// The words for a server that will not have us, whichever client met it.
namespace nfsordma::nfs {

Error no_listener(const Address& server, Transport transport);

// Asks the server what it does export, for a few seconds.
Error not_exported(const ExportName& name, const Address& server);

// For an error on the way into an export. Any other is returned as it is.
Error explain_refusal(const Error& error, const Settings& settings);

}  // namespace nfsordma::nfs
