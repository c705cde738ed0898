#include <fcntl.h>

#include <filesystem>

#include "agent/requests.h"
#include "analysis/assessment.h"
#include "analysis/scaling.h"
#include "base/channel.h"
#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "fiojob/reader.h"
#include "fiojob/result.h"
#include "fiojob/tuning.h"
#include "fuzz/targets.h"
#include "link/perftest.h"
#include "link/worker.h"
#include "mount/proof.h"
#include "remote/host_list.h"
#include "report/describe.h"
#include "report/run_report.h"
#include "survey/survey.h"

namespace nfsordma::fuzz {
namespace {

using Seeds = std::vector<std::string>;

std::string fixture(const std::string& name) { return read_file(NFSORDMA_SOURCE_DIR "/tests/fixtures/" + name); }

Seeds fixtures_in(const std::string& directory) {
  std::vector<std::string> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(NFSORDMA_SOURCE_DIR "/tests/fixtures/" + directory)) {
    if (entry.is_regular_file()) {
      paths.push_back(entry.path());
    }
  }
  sort_by_version(paths);
  std::transform(paths.begin(), paths.end(), paths.begin(), read_file);
  return paths;
}

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content) {
    check(::pwrite(file_.descriptor(), content.data(), content.size(), 0), "write to memory");
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.descriptor()); }

 private:
  Capture file_;
};

void show(const report::Document& document) {
  const std::string text = report::render_text(document, false);
  for (const std::string_view line : split(text, '\n')) {
    if (printable(line) != line) {
      throw std::logic_error("a control character would reach the terminal: " + printable(line));
    }
  }
}

void parse_message(std::string_view input) {
  const MemoryFile sent(input);
  Json message = Channel(open_file(sent.path(), O_RDONLY), "the peer").receive(Deadline(1min));
  if (message.contains("test")) {
    link::Result result{decode<link::Test>(message["test"])};
    link::validate(result.test);
    result.test.memory();
    link::Moved sum;
    sum.overlay(decode<link::Moved>(message["moved"]));
    result.measured = sum.measured;
    result.client_device = result.server_device = decode<std::optional<link::DeviceUsed>>(message["device"]);
    result.client_cpu = decode<counters::HostUsage>(message["vitals"]).busy();
    encode(result);
    show(report::describe_link("server", {result}, false));
  } else if (message.contains("disk")) {
    workload::validate(decode<remote::DiskTest>(message["disk"]).job);
  } else if (message.contains("findings")) {
    const remote::HostResults roll{{{"a", decode<remote::CheckReply>(message)}, {"b", {.traits = {{"MTU", "9000"}}}}}};
    json_of(roll, true);
    show(report::describe_hosts(roll, true));
  } else if (message.contains("proof")) {
    const record::Share share{"a", 1s, decode<trial::TrialResult>(message)};
    encode(analysis::total_of({share, share}, {}, {}));
  } else {
    decode<host::HostFacts>(message);
  }
}

Seeds message_seeds() {
  const link::Moved moved{{.bytes = 4096, .operations = 2, .elapsed = 1s, .histogram = {{1000}, {2}, 2000, 1000}}};
  const Json test{{"test", encode(link::Test{})},
                  {"moved", encode(moved)},
                  {"device", encode(link::DeviceUsed{"rxe0", "rxe"})},
                  {"vitals", encode(counters::HostUsage{2s, 1s})}};
  return {compact_json(test) + "\n", compact_json({{"disk", encode(remote::DiskTest{})}}) + "\n",
          compact_json(encode(host::HostFacts{.rdma = host::RdmaFacts{}})) + "\n",
          compact_json(encode(remote::CheckReply{1, {{"MTU", "1500"}}, {{}}, {Json::object()}, {"late"}})) + "\n",
          compact_json(encode(trial::TrialResult{.measured = moved.measured})) + "\n"};
}

// The first letter says whose text follows: fio's, its client's, perftest's, or an admin's list of hosts.
void parse_output(std::string_view input) {
  const std::string_view text = input.substr(input.empty() ? 0 : 1);
  if (input.starts_with('f')) {
    encode(fiojob::parse_result(text));
  } else if (input.starts_with('c')) {
    encode(fiojob::ClientOutput(text, "").result_of("socket", {0s}));
  } else if (input.starts_with('p')) {
    link::parse_perftest({.size = 2}, text);
  } else {
    remote::read_host_list(MemoryFile(text).path());
  }
}

Seeds output_seeds() {
  const std::string moved =
      R"({"io_bytes": 8, "total_ios": 2, "runtime": 5, "clat_ns": {}, "lat_ns": {"mean": 9.5, "max": 10, "bins": {"9": 2}}})";
  const std::string jobs = R"([{"hostname": "socket", "jobname": "a", "error": 0, "job_runtime": 5, "read": )" + moved +
                           R"(, "write": )" + moved + "}]}";
  return {R"(f{"fio version": "fio-3.33", "jobs": )" + jobs,
          "c<host> a note\n"
          R"({"fio version": "fio-3.33", "client_stats": )" +
              jobs,
          "p #bytes #iterations\n 2 9 0.00 1.5 0.17\n", "h# rack 1\r\na slots=4\nroot@b, c\n"};
}

void parse_counters(std::string_view input) {
  const auto mounts = counters::parse_mountstats(input);
  for (const counters::MountCounters& mount : mounts) {
    mount::prove({}, mounts.front(), mount, {});
  }
}

host::Tree tree_with(const std::string& path, std::string_view content) {
  return host::Tree({{path, host::TreeEntry::Kind::file, std::string(content)}});
}

void parse_nfs_conf(std::string_view input) {
  const host::Tree tree = tree_with("/etc/nfs.conf", input);
  const config::NfsConf conf = config::read_nfs_conf(tree);
  config::configured_listener(conf, tree);
  config::with_nfsmount_conf(conf, {}, "server", "/mnt").text();
}

void parse_exports(std::string_view input) {
  for (const auto& exports : {config::read_export_files(tree_with("/etc/exports", input)).exports,
                              config::read_active_exports(tree_with(config::etab_path, input))}) {
    for (const config::Export& each : exports) {
      config::covers(each.client, "192.0.2.2");
      each.options.text();
    }
  }
}

void parse_job(std::string_view input) {
  const MemoryFile file(replace_all(input, "include", "exclude"));  // It would read this machine's files.
  fiojob::JobFile job = fiojob::read_job_file(file.path());
  job.space();
  fiojob::apply_caps(job, {1_GiB, 5s, 100_MiB});
  for (const fiojob::JobGroup& group : job.groups) {
    group.time();
    group.rate();
    fiojob::doubts_about(group);
    group.text();
  }
}

void parse_run(std::string_view input) {
  const record::Record record = record::parse_record(input);
  const report::Since since = analysis::compare_runs(record, record, 0.05);
  const report::Document document = report::describe_run(record, since);
  show(document);
  report::render_html(document);
  report::render_markdown(document);
  report::render_csv(record, since);
  report::render_junit(record, since);
  analysis::exit_status(record);
  try {
    record::parse_record(analysis::to_json_text(record));
  } catch (const Error& error) {
    throw std::logic_error(std::string("what was read cannot be saved and read again: ") + error.what());
  }
}

// Files of a host, each after a line "@PATH". A peer's agent and a saved tree both give us such a host.
void parse_host(std::string_view input) {
  std::vector<host::TreeEntry> nodes;
  for (const std::string_view line : split(input, '\n')) {
    if (line.starts_with("@/")) {
      nodes.push_back({std::string(line.substr(1)), host::TreeEntry::Kind::file});
    } else if (!nodes.empty()) {
      nodes.back().text.append(line) += '\n';
    }
  }
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (const std::string parent = parent_of(nodes[index].path); parent.size() > 1 && parent.size() < 200) {
      nodes.push_back({parent, host::TreeEntry::Kind::directory});
    }
  }
  const doctor::Diagnosis diagnosis = doctor::diagnose(host::Tree(nodes), {});
  encode(diagnosis);
  show(report::describe_diagnosis(diagnosis, true));
}

Seeds record_seeds() {
  const std::string of_hosts = NFSORDMA_SOURCE_DIR "/tests/fixtures/records/schema-1-with-hosts.json.gz";
  return {fixture("records/schema-1.json"), parse_json(output_of({"gzip", "-dc", of_hosts}, 30s)).dump()};
}

Seeds host_seeds() {
  const std::string port = "\n@/sys/class/infiniband/mlx5_0/ports/1/";
  return {
      "@/etc/fstab\n" + fixture("mount/fstab") + "@/etc/nfsmount.conf\n" + fixture("mount/nfsmount.conf") +
          "@/etc/pve/storage.cfg\n" + fixture("mount/proxmox-storage.cfg") +
          "@/etc/auto.master\n/net /etc/auto.net -rw\n@/etc/auto.net\n* -proto=rdma nas:/&\n"
          "@/etc/systemd/system/mnt.mount\n[Mount]\nWhat=nas:/a\nWhere=/mnt\nOptions=rdma\n"
          "@/proc/self/mountinfo\n9 1 0:5 / /mnt rw - nfs nas:/a rw,proto=rdma,addr=192.0.2.1\n"
          "@/proc/self/mountstats\n" +
          fixture("mountstats/invented-older-kernel-20-fields.txt"),
      "@/etc/exports\n" + fixture("exports/odd.exports") +
          "@/var/lib/nfs/etab\n/srv *(rw,fsid=0)\n@/etc/nfs.conf\n[nfsd]\nrdma=y\n@/proc/fs/nfsd/portlist\nrdma 20049\n"
          "@/nfsordma/addresses\neth1 192.0.2.1/24\n@/sys/class/net/eth1/mtu\n9000" +
          port + "state\n4: ACTIVE" + port + "link_layer\nEthernet" + port + "rate\n100 Gb/sec (4X EDR)" + port +
          "gids/0\n0000:0000:0000:0000:0000:ffff:c000:0201" + port + "gid_attrs/types/0\nRoCE v2" + port +
          "gid_attrs/ndevs/0\neth1\n@/nfsordma/nft-ruleset.json\n" +
          R"({"nftables": [{"chain": {"family": "inet", "table": "t", "name": "in", "type": "filter", "hook": "input",
              "policy": "drop"}}, {"rule": {"family": "inet", "table": "t", "chain": "in", "expr": [{"match": {"op": "==",
              "left": {"payload": {"protocol": "udp", "field": "dport"}}, "right": {"set": [4791, {"range": [1, 9]}]}}},
              {"jump": {"target": "in"}}]}}]})"};
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"messages", parse_message, message_seeds},
          {"outputs", parse_output, output_seeds},
          {"mountstats", parse_counters, [] { return fixtures_in("mountstats"); }},
          {"nfs_conf", parse_nfs_conf, [] { return fixtures_in("nfs.conf"); }},
          {"exports", parse_exports, [] { return fixtures_in("exports"); }},
          {"fio_job", parse_job, [] { return fixtures_in("fio"); }},
          {"record", parse_run, record_seeds},
          {"host", parse_host, host_seeds}};
}

}  // namespace nfsordma::fuzz
