// TCP on loopback, where a call costs the kernel far less than in the lab. `with-ganesha` runs these.

#include <fmt/format.h>

#include "base/text.h"
#include "bench/contest.h"
#include "support/support.h"

namespace nfsordma::bench {
namespace {

// The CPU time is of the whole command, with the making of its file.
Sample read_from_ganesha(const char* client, const std::string& job) {
  const Timed used = timed(built_path("nfsordma"), fmt::format("io 127.0.0.1:/export --proto tcp --vers 3 --size 16m "
                                                               "--time 3s --warmup 0 --json --client {} {}",
                                                               client, job));
  return {our_result(used, "ops_per_second"), 1e6 * used.cpu_seconds / our_result(used, "operations")};
}

TEST(Loopback, NativeClient) {
  for (const auto& [size, job, cpu] :
       {std::tuple{"4 KiB", "--rw randread --bs 4k --depth 32", 0.5}, {"1 MiB", "--rw read --bs 1m --depth 8", 0.7}}) {
    const std::string name = fmt::format("native / libnfs, {} reads from Ganesha", size);
    hold_contest({[&] { return read_from_ganesha("native", job); }, [&] { return read_from_ganesha("libnfs", job); }},
                 {{name, "IOPS"}, {name, "client CPU us per I/O", &Sample::cost, cpu}});
  }
}

// Runs a client once its server listens.
Json with_server(const std::string& server, unsigned port, const std::string& client) {
  const Ran ran =
      run({"bash", "-c",
           fmt::format("timeout 60 {} >/dev/null 2>&1 & for try in $(seq 100); do ss -Hltn | grep -q :{} && "
                       "break; sleep 0.1; done; {}; status=$?; kill $! 2>/dev/null; wait; exit $status",
                       server, port, client)});
  EXPECT_TRUE(succeeded(ran));
  return ran.json();
}

TEST(Loopback, TcpLink) {
  for (const unsigned streams : {1U, 4U}) {
    const auto ours = [&] {
      const std::string link = built_path("nfsordma") + " link ";
      const Json output =
          with_server(link + "--listen", 18520,
                      fmt::format("{}127.0.0.1 --op tcp --jobs {} --time 2s --warmup 1s --json", link, streams));
      return Sample{output.at("results").at(0).at("bytes_per_second").get<double>() * 8 / 1e9};
    };
    const auto iperf = [&](const char* options) {
      const Json output = with_server(
          "iperf3 --server", 5201,
          fmt::format("iperf3 --client 127.0.0.1 --parallel {} --time 2 --omit 1 --json {}", streams, options));
      return Sample{output.at("end").at("sum_received").at("bits_per_second").get<double>() / 1e9};
    };
    const std::string name = fmt::format("`link --op tcp` / iperf3, {}", count_of(streams, "stream"));
    hold_contest({ours, [&] { return iperf(""); }, [&] { return iperf("--length 1M"); }},
                 {{name, "Gb/s"}, {name + ", both sending 1 MiB", "Gb/s", &Sample::speed, 1, 0, 2}});
  }
}

}  // namespace
}  // namespace nfsordma::bench
