#include "report/server_table.h"

#include <fmt/format.h>

#include "base/text.h"

namespace nfsordma::report {

Table server_table(const nfs::ServerFacts& server) {
  const auto list = [](const std::vector<std::string>& items) { return items.empty() ? "none" : join(items, ", "); };
  const nfs::ServerIdentity identity = server.identity.value_or(nfs::ServerIdentity());
  const nfs::ExportFacts exported = server.exported.value_or(nfs::ExportFacts());
  const auto space = [&](std::uint64_t all) {
    return format_bytes(all) +
           or_blank(exported.available, [](auto free) { return fmt::format(", {} free", format_bytes(free)); });
  };
  const auto inline_sizes = [](const rpc::Grant& grant) {
    return fmt::format("{} in a call, {} in a reply, agreed with this client", format_bytes(grant.inline_call),
                       format_bytes(grant.inline_reply));
  };
  Table table{
      {{"The server"}, {"As NFS tells it"}},
      {{"Address", server.address},
       {"Owner", identity.owner},
       {"Implementation", identity.implementation.value_or("")},
       {"NFS over TCP", or_blank(server.tcp_versions, list)},
       {"NFS over RDMA", or_blank(server.rdma_versions, list)},
       {"Export asked with NFS", exported.version},
       {"Lease", or_blank(exported.lease, format_duration)},
       {"Largest read", or_blank(exported.max_read, format_bytes)},
       {"Largest write", or_blank(exported.max_write, format_bytes)},
       {"Security flavours", or_blank(exported.flavours, list)},
       {"pNFS layouts", or_blank(exported.layouts, list)},
       {"Capacity", or_blank(exported.capacity, space)},
       {"RDMA credits", or_blank(server.grant, [](const auto& grant) { return std::to_string(grant.credits); })},
       {"RDMA inline size", or_blank(server.grant, inline_sizes)}}};
  for (auto& row : table.rows) {
    row.back() = row.back().empty() ? "unknown" : row.back();
  }
  for (const std::string& failure : server.failures) {
    table.rows.push_back({"Could not ask", failure});
  }
  return table;
}

}  // namespace nfsordma::report
