#include "remote/protocol.h"

#include <fmt/core.h>

#include "base/text.h"

namespace nfsordma::remote {

Error on_host(const std::string& name, const Error& error) {
  const std::string_view message = error.what();
  const bool is_agents = message.starts_with(on_the_server);
  if (!is_agents && mentions(message, {name})) {
    return error;
  }
  return {error.exit(), fmt::format("on {}: {}", name, message.substr(is_agents ? on_the_server.size() : 0)),
          error.fix(), error.code()};
}

doctor::Inquiry DoctorRequest::inquiry() const {
  return {role, target ? std::optional(survey::probe_of(*target, port)) : std::nullopt,
          server ? std::optional(host::Tree(*server)) : std::nullopt, why_no_server};
}

}  // namespace nfsordma::remote
