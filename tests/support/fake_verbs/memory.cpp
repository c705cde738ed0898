#include "base/ranges.h"
#include "support/fake_verbs/card.h"

// Protection domains, and what belongs to one: memory regions and address handles.
namespace nfsordma::fake_verbs {
namespace {

struct Domain : ibv_pd, Counted {};
struct AddressHandle : ibv_ah, Counted {};

}  // namespace

std::optional<std::span<std::byte>> reach(const ibv_pd* domain, const ibv_sge& range, unsigned access) {
  if (range.length == 0) {
    return std::span<std::byte>();
  }
  const bool is_remote = (access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)) != 0;
  for (const Region* region : card().regions) {
    const std::uint32_t key = is_remote ? region->rkey : region->lkey;
    // An address below the region wraps round to a huge offset.
    const std::uint64_t offset = range.addr - reinterpret_cast<std::uintptr_t>(region->addr);
    const bool is_inside = offset <= region->length && range.length <= region->length - offset;
    if (key == range.lkey && region->pd == domain && (region->access & access) == access && is_inside) {
      return std::span(static_cast<std::byte*>(region->addr) + offset, range.length);
    }
  }
  return std::nullopt;
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  auto* domain = new Domain();
  domain->context = context;
  return domain;
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const std::lock_guard lock(card().mutex);
  if (any_of(card().regions, [&](const Region* region) { return region->pd == pd; }) ||
      any_of(card().queue_pairs, [&](const auto& entry) { return entry.second->pd == pd; })) {
    return EBUSY;
  }
  delete static_cast<Domain*>(pd);
  return 0;
}

// The header's ibv_reg_mr comes here whenever the access is not a constant.
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t /*iova*/, unsigned access) {
  const std::lock_guard lock(card().mutex);
  if (length == 0 || ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0)) {
    return refuse<ibv_mr*>(EINVAL);
  }
  auto* region = new Region();
  // The two keys differ, so that one cannot pass for the other.
  static_cast<ibv_mr&>(*region) = {.context = pd->context,
                                   .pd = pd,
                                   .addr = addr,
                                   .length = length,
                                   .lkey = ++card().last_number,
                                   .rkey = ++card().last_number};
  region->access = access;
  card().regions.insert(region);
  return region;
}

int ibv_dereg_mr(ibv_mr* mr) {
  const std::lock_guard lock(card().mutex);
  card().regions.erase(static_cast<Region*>(mr));
  delete static_cast<Region*>(mr);
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  // RoCE has no path without a GID.
  if (attr->is_global == 0 || attr->port_num != 1) {
    return refuse<ibv_ah*>(EINVAL);
  }
  auto* handle = new AddressHandle();
  handle->pd = pd;
  return handle;
}

int ibv_destroy_ah(ibv_ah* ah) {
  delete static_cast<AddressHandle*>(ah);
  return 0;
}

}  // extern "C"

}  // namespace nfsordma::fake_verbs
