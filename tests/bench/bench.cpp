// Runs us and a peer in the lab, interleaved, and prints each ratio with its 95% interval beside its target.

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "lab/lab.h"
#include "stats/paired.h"

namespace nfsordma::lab {
namespace {

struct Sample {
  double ops_per_second = 0;
  double cpu_per_op = 0;  // Of the whole client: the kernel's threads and interrupts too.
};

struct Target {
  double Sample::*figure;
  double ratio;
};

struct Contest {
  std::string name;
  std::string job;
  std::string ours;
  std::string peer;
  std::vector<Target> targets;
};

const std::string engine =
    "--ioengine=external:/usr/local/lib/nfsordma/nfsordma-fio.so --nfs_url=nfs://192.0.2.1/srv/export --filename=file ";
const std::string native_rdma = engine + "--nfs_proto=rdma";
const std::string kernel_rdma = "--ioengine=io_uring --filename=/mnt/host/file";

const std::string small_reads = "--rw=randread --bs=4k --iodepth=16";
const std::string small_writes = "--rw=randwrite --bs=4k --iodepth=16";

const std::vector<Contest> contests{
    {"native RDMA / kernel RDMA, 4 KiB reads",
     small_reads,
     native_rdma,
     kernel_rdma,
     {{&Sample::ops_per_second, 1.3}, {&Sample::cpu_per_op, 0.7}}},
    {"native RDMA / kernel RDMA, 4 KiB writes",
     small_writes,
     native_rdma,
     kernel_rdma,
     {{&Sample::ops_per_second, 1.3}, {&Sample::cpu_per_op, 0.7}}},
    {"native RDMA / kernel RDMA, 1 MiB reads",
     "--rw=read --bs=1m --iodepth=8",
     native_rdma,
     kernel_rdma,
     {{&Sample::ops_per_second, 1.0}}},
    {"native RDMA / kernel RDMA, 1 MiB writes",
     "--rw=write --bs=1m --iodepth=8",
     native_rdma,
     kernel_rdma,
     {{&Sample::ops_per_second, 1.0}}},
    {"native TCP / libnfs, 4 KiB reads",
     small_reads,
     engine,
     engine + "--nfs_client=libnfs",
     {{&Sample::ops_per_second, 1.2}}},
    {"native TCP / libnfs, 4 KiB writes",
     small_writes,
     engine,
     engine + "--nfs_client=libnfs",
     {{&Sample::ops_per_second, 1.2}}},
};

// "cpu user nice system idle iowait ...", then /proc/uptime. The guest has one CPU, and the kernel times its idling
// exactly.
double busy_seconds(const std::string& noted) {
  const auto fields = words(noted);
  const auto field = [&](std::size_t index) { return std::stod(std::string(fields.at(index))); };
  return field(fields.size() - 2) - (field(4) + field(5)) / 100;
}

// fio notes the CPU time just before and after the job itself, so that its start-up is left out.
Sample measure(const std::string& options) {
  const std::string note = "='read a </proc/stat; read b </proc/uptime; echo $a $b >>cpu; true' ";
  const std::string output = client(
      "cd /root/work; rm -f cpu; fio --name=job --direct=1 --size=64m --time_based --runtime=3 --output-format=json "
      "--output=result --exec_prerun" +
      note + "--exec_postrun" + note + options + " && cat cpu && sed -n '/^{/,$p' result");
  const auto lines = split(output, '\n');
  const Json result = parse_json(output.substr(output.find('{')))["jobs"][0];
  const auto both = [&](const char* key) {
    return result["read"][key].get<double>() + result["write"][key].get<double>();
  };
  return {both("iops"),
          (busy_seconds(std::string(lines.at(1))) - busy_seconds(std::string(lines.at(0)))) / both("total_ios")};
}

void print_ratio(const Contest& contest, const Target& target, const std::vector<std::array<Sample, 2>>& rounds) {
  const bool is_cost = target.figure == &Sample::cpu_per_op;
  std::vector<stats::Pair> pairs;
  double log_peer = 0;
  for (const auto& [ours, peer] : rounds) {
    pairs.push_back({ours.*target.figure, peer.*target.figure});
    log_peer += std::log(peer.*target.figure * (is_cost ? 1e6 : 1)) / static_cast<double>(rounds.size());
  }
  const stats::Ratio ratio = stats::paired_ratio(pairs).value();
  const stats::Verdict verdict =
      stats::judge({1, stats::Interval{ratio.ci95->low / target.ratio, ratio.ci95->high / target.ratio}}, !is_cost);
  fmt::print("| {} | {} | {} | {} | {:.2f} | {:.2f}-{:.2f} | {} {:.1f} | {} |\n", contest.name,
             is_cost ? "CPU us/op" : "IOPS", format_count(std::exp(log_peer) * ratio.estimate),
             format_count(std::exp(log_peer)), ratio.estimate, ratio.ci95->low, ratio.ci95->high,
             is_cost ? "at most" : "at least", target.ratio,
             std::array{"met", "missed", "within noise"}.at(static_cast<std::size_t>(verdict)));
  static_cast<void>(std::fflush(stdout));
}

std::string setting(const char* name, const char* otherwise) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? otherwise : value;
}

using Benchmark = ReadyLab;

TEST_F(Benchmark, NativeClient) {
  mount_on_client("proto=rdma,vers=3");
  change_server("head -c 64M /dev/urandom >/srv/export/file; chmod 666 /srv/export/file", "rm /srv/export/file");
  fmt::print("| Contest | Figure | Ours | Peer | Ratio | 95% | Target | Result |\n|---|---|--:|--:|--:|--:|---|---|\n");
  for (const Contest& contest : contests) {
    if (contest.name.find(setting("BENCH_ONLY", "")) == std::string::npos) {
      continue;
    }
    std::vector<std::array<Sample, 2>> rounds(std::max(std::stoul(setting("BENCH_ROUNDS", "10")), 2UL));
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      for (const std::size_t turn : {round % 2, 1 - round % 2}) {
        rounds[round].at(turn) = measure(contest.job + " " + (turn == 0 ? contest.ours : contest.peer));
      }
    }
    for (const Target& target : contest.targets) {
      print_ratio(contest, target, rounds);
    }
  }
}

}  // namespace
}  // namespace nfsordma::lab
