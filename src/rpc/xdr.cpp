#include "rpc/xdr.h"

namespace nfsordma::rpc {

void throw_bad_reply(std::string_view what) {
  throw Error(Exit::failed, "the server sent " + std::string(what), {}, EPROTO);
}

void throw_call_too_long() { throw bad_input("a name is too long for one NFS call", {}, ENAMETOOLONG); }

}  // namespace nfsordma::rpc
