#include "compare/targets.h"

#include <fmt/core.h>

#include "base/enum.h"
#include "doctor/preflight.h"

namespace nfsordma::compare {

Targets::Targets(const Request& request, const Address& server, Plan& plan, const Observer& observer)
    : request_(request), server_(server), plan_(plan), observer_(observer) {
  // Before any mount. With the address of the wrong port, a TCP mount would fail first, and blame the export.
  for (const PlannedSide& side : plan.sides) {
    doctor::require_path({request.export_name, server, side.spec}, doctor::Needs::device);
  }
  for (std::size_t client = 0; client < plan.clients.size(); ++client) {
    for (std::size_t side = 0; side < plan.sides.size(); ++side) {
      if (client == 0 && plan.sides[side].is_tuned) {
        try_tuned_side();
        continue;
      }
      try {
        targets_.emplace(std::pair{client, side}, settle(client, side));
      } catch (const Error& error) {
        const bool nowhere = side + 1 == plan.sides.size() && first_of_client(client) == nullptr;
        if (client == 0 || (nowhere && !request.clients.empty())) {
          throw;
        }
        not_run_.push_back({plan.clients[client], plan.sides[side].name, error.what()});
      }
    }
  }
}

// The tuned side is the last.
void Targets::try_tuned_side() {
  try {
    const target::Target target = settle(0, plan_.sides.size() - 1);
    trial::require_connections(target);
    targets_.emplace(std::pair{std::size_t{0}, plan_.sides.size() - 1}, target);
  } catch (const Error& error) {
    plan_.drop_tuned_side(error.what());
  }
}

// A side that names no version takes that of the client's first side, so that the transport is all that differs.
target::Target Targets::settle(std::size_t client, std::size_t side) const {
  target::Target target = request_.target;
  target.client = plan_.clients[client];
  observer_.progress(fmt::format("checking the {} client on {}", name_of(target.client), plan_.sides[side].name), 0);
  target.source = mount::Source{request_.export_name, server_, plan_.sides[side].spec};
  auto& version = target.source->spec.version;
  if (const target::Target* first = first_of_client(client); !version && first != nullptr) {
    version = first->source->spec.version;
  } else if (version == "4.2" && target.client == target::ClientKind::native) {
    version = "4.1";  // They read and write alike.
  }
  return trial::settle(target);
}

const target::Target* Targets::find(std::size_t client, std::size_t side) const {
  const auto found = targets_.find({client, side});
  return found == targets_.end() ? nullptr : &found->second;
}

const target::Target* Targets::first_of_client(std::size_t client) const {
  const auto found = targets_.lower_bound({client, 0});
  return found == targets_.end() || found->first.first != client ? nullptr : &found->second;
}

}  // namespace nfsordma::compare
