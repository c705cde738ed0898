#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#include <fmt/format.h>

#include "base/error.h"
#include "host/privileges.h"

// The portable build links these in place of libibverbs and librdmacm, so that it starts on a host without them. Each
// calls the host's own function, since only the host's libraries fit its providers.
namespace {

void* find_in_rdma_core(const char* name) {
  static void* const library = nfsordma::host::load_rdma_core();
  void* const function = ::dlsym(library, name);
  if (function == nullptr) {
    throw nfsordma::cannot_test(fmt::format("this host's rdma-core has no {}", name), "Install rdma-core 28 or later.");
  }
  return function;
}

}  // namespace

// Looked up once: some are called for each completion event.
#define HOSTS_OWN(name)                                                                         \
  [] {                                                                                          \
    static const auto function = reinterpret_cast<decltype(&(name))>(find_in_rdma_core(#name)); \
    return function;                                                                            \
  }()

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the names differ between releases of rdma-core.
void ibv_ack_async_event(ibv_async_event* event) { return HOSTS_OWN(ibv_ack_async_event)(event); }
void ibv_ack_cq_events(ibv_cq* cq, unsigned count) { return HOSTS_OWN(ibv_ack_cq_events)(cq, count); }
ibv_pd* ibv_alloc_pd(ibv_context* context) { return HOSTS_OWN(ibv_alloc_pd)(context); }
ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) { return HOSTS_OWN(ibv_create_ah)(pd, attr); }
ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) { return HOSTS_OWN(ibv_create_comp_channel)(context); }
ibv_cq* ibv_create_cq(ibv_context* context, int size, void* user, ibv_comp_channel* channel, int vector) {
  return HOSTS_OWN(ibv_create_cq)(context, size, user, channel, vector);
}
ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) { return HOSTS_OWN(ibv_create_qp)(pd, attr); }
int ibv_dealloc_pd(ibv_pd* pd) { return HOSTS_OWN(ibv_dealloc_pd)(pd); }
int ibv_dereg_mr(ibv_mr* mr) { return HOSTS_OWN(ibv_dereg_mr)(mr); }
int ibv_destroy_ah(ibv_ah* ah) { return HOSTS_OWN(ibv_destroy_ah)(ah); }
int ibv_destroy_comp_channel(ibv_comp_channel* channel) { return HOSTS_OWN(ibv_destroy_comp_channel)(channel); }
int ibv_destroy_cq(ibv_cq* cq) { return HOSTS_OWN(ibv_destroy_cq)(cq); }
int ibv_destroy_qp(ibv_qp* qp) { return HOSTS_OWN(ibv_destroy_qp)(qp); }
int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return HOSTS_OWN(ibv_get_async_event)(context, event);
}
int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** user) {
  return HOSTS_OWN(ibv_get_cq_event)(channel, cq, user);
}
const char* ibv_get_device_name(ibv_device* device) { return HOSTS_OWN(ibv_get_device_name)(device); }
int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) { return HOSTS_OWN(ibv_modify_qp)(qp, attr, mask); }
int ibv_query_device(ibv_context* context, ibv_device_attr* attr) { return HOSTS_OWN(ibv_query_device)(context, attr); }
int(ibv_query_port)(ibv_context* context, uint8_t port, _compat_ibv_port_attr* attr) {
  return HOSTS_OWN(ibv_query_port)(context, port, attr);
}
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* start, size_t length, uint64_t iova, unsigned access) {
  return HOSTS_OWN(ibv_reg_mr_iova2)(pd, start, length, iova, access);
}
const char* ibv_wc_status_str(ibv_wc_status status) { return HOSTS_OWN(ibv_wc_status_str)(status); }
int rdma_accept(rdma_cm_id* id, rdma_conn_param* offer) { return HOSTS_OWN(rdma_accept)(id, offer); }
int rdma_ack_cm_event(rdma_cm_event* event) { return HOSTS_OWN(rdma_ack_cm_event)(event); }
int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) { return HOSTS_OWN(rdma_bind_addr)(id, address); }
int rdma_connect(rdma_cm_id* id, rdma_conn_param* offer) { return HOSTS_OWN(rdma_connect)(id, offer); }
rdma_event_channel* rdma_create_event_channel() { return HOSTS_OWN(rdma_create_event_channel)(); }
int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* user, rdma_port_space space) {
  return HOSTS_OWN(rdma_create_id)(channel, id, user, space);
}
int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* attr) {
  return HOSTS_OWN(rdma_create_qp)(id, pd, attr);
}
void rdma_destroy_event_channel(rdma_event_channel* channel) { return HOSTS_OWN(rdma_destroy_event_channel)(channel); }
int rdma_destroy_id(rdma_cm_id* id) { return HOSTS_OWN(rdma_destroy_id)(id); }
void rdma_destroy_qp(rdma_cm_id* id) { return HOSTS_OWN(rdma_destroy_qp)(id); }
int rdma_disconnect(rdma_cm_id* id) { return HOSTS_OWN(rdma_disconnect)(id); }
int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  return HOSTS_OWN(rdma_get_cm_event)(channel, event);
}
__be16 rdma_get_src_port(rdma_cm_id* id) { return HOSTS_OWN(rdma_get_src_port)(id); }
int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attr, int* mask) {
  return HOSTS_OWN(rdma_init_qp_attr)(id, attr, mask);
}
int rdma_listen(rdma_cm_id* id, int backlog) { return HOSTS_OWN(rdma_listen)(id, backlog); }
int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) { return HOSTS_OWN(rdma_migrate_id)(id, channel); }
int rdma_resolve_addr(rdma_cm_id* id, sockaddr* from, sockaddr* to, int timeout_ms) {
  return HOSTS_OWN(rdma_resolve_addr)(id, from, to, timeout_ms);
}
int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) { return HOSTS_OWN(rdma_resolve_route)(id, timeout_ms); }
int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, std::size_t size) {
  return HOSTS_OWN(rdma_set_option)(id, level, name, value, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
