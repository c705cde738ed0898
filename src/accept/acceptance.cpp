#include "accept/acceptance.h"

#include <map>

#include <fmt/format.h>

#include "accept/culprit.h"
#include "accept/runner.h"
#include "accept/subject.h"
#include "base/ranges.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/version.h"
#include "target/cleanup.h"

namespace nfsordma::accept {
namespace {

constexpr std::uint64_t space_for_checks = 64_MiB;
constexpr unsigned most_timeouts = 2;

bool is_chosen(std::string_view id, const std::vector<std::string>& only) {
  return only.empty() ||
         any_of(only, [&](const std::string& each) { return id == each || id.starts_with(each + "."); });
}

void require_known_ids(const std::vector<std::string>& only) {
  std::vector<std::string> ids{"doctor", "verify", paths_check().id};
  for (const auto& table : {shape_checks(), semantic_checks()}) {
    append(ids, transformed(table, [](const Check& each) { return std::string(each.id); }));
  }
  for (const std::string& each : only) {
    if (!any_of(ids, [&](const std::string& id) { return is_chosen(id, {each}); })) {
      throw bad_input(fmt::format("there is no check '{}'", each), "Give shape, app, or one of: " + join(ids, " "));
    }
  }
}

class Examination {
 public:
  Examination(const Request& request, const Observer& observer)
      : request_(request), observer_(observer), subject_(request) {}

  Acceptance run() {
    const Clock::time_point start = Clock::now();
    result_ = {.release = version(),
               .started = utc_timestamp(),
               .export_name = subject_.export_name(),
               .mount_point = subject_.mount_point(),
               .user = request_.target.identity,
               .hosts = transformed(request_.hosts, [](const auto& each) { return each.destination; })};
    result_.client = unless(ENETUNREACH, [&] { return host::collect_facts(source_address_for(subject_.address())); });
    run_doctor();
    if (run_verify()) {
      run_in_scratch();
    } else {
      result_.checks.push_back(
          prevented("Nothing ran on the mount, since it does not answer on every connection.", "scratch"));
    }
    list_the_untested();
    result_.elapsed = Clock::now() - start;
    conclude(result_, request_.only.empty() && request_.versions.empty());
    return result_;
  }

 private:
  bool wants(std::string_view id) const { return is_chosen(id, request_.only); }

  void add_findings(const char* id, Exit exit, const std::vector<remote::WholeFinding>& findings,
                    const std::optional<std::string>& host = {}) {
    using doctor::Status;
    const auto with = [&](Status status) {
      return [status](const doctor::Finding& each) { return each.weight() == status; };
    };
    CheckResult check{.id = id, .host = host};
    check.summary = fmt::format("{} passed, with {}.", count_of(count_if(findings, with(Status::pass)), "finding"),
                                count_of(count_if(findings, with(Status::warn)), "warning"));
    if (exit != Exit::ok) {
      const auto* first = first_of(findings, with(exit == Exit::failed ? Status::fail : Status::unknown));
      check.status = exit == Exit::failed ? accept::Status::fail : accept::Status::skipped;
      check.summary = first == nullptr ? "Nothing could be checked." : first->summary;
    }
    result_.checks.push_back(check);
    for (remote::WholeFinding finding : findings) {
      finding.summary = or_blank(host, [](const std::string& name) { return "On " + name + ": "; }) + finding.summary;
      if (finding.status <= Status::warn &&
          !any_of(result_.findings, [&](const auto& each) { return each.summary == finding.summary; })) {
        result_.findings.push_back(finding);
      }
    }
  }

  void add_findings(const char* id, Exit exit, const std::vector<doctor::Finding>& findings) {
    add_findings(id, exit,
                 transformed(findings, [](const doctor::Finding& each) { return remote::WholeFinding{each}; }));
  }

  void add_hosts(const char* id, const auto& request) {
    for (const remote::HostRow& host :
         request_.hosts.empty() ? std::vector<remote::HostRow>() : remote::fan_out(request_.hosts, request).hosts) {
      if (host.error) {
        result_.checks.push_back(
            {.status = Status::skipped, .summary = as_sentence(host.error->what()), .id = id, .host = host.name});
      } else {
        add_findings(id, host.exit(), host.reply.findings, host.name);
      }
    }
  }

  void run_doctor() {
    remote::DoctorRequest request{.target = ExportName{subject_.address().host(), subject_.export_name().path}.text(),
                                  .port = subject_.port(),
                                  .ignored = request_.ignored};
    if (request_.ssh) {
      observer_.progress("reading the server's configuration", 0);
      try {
        remote::AgentClient agent(*request_.ssh);
        result_.server = agent.facts(subject_.address());
        request.server = wants("doctor") ? std::optional(agent.recording()) : std::nullopt;
      } catch (const Error& error) {
        request.why_no_server = error.what();
      }
    }
    if (wants("doctor")) {
      observer_.progress("running doctor", 0);
      const doctor::Diagnosis diagnosis = doctor::diagnose({}, request.inquiry());
      result_.nfs_server = diagnosis.server;
      add_findings("doctor", diagnosis.exit_status(), diagnosis.findings);
      add_hosts("doctor", request);
    }
  }

  // Returns whether the mount may be used. On a hard mount that does not answer, each check would hang.
  bool run_verify() {
    if (!subject_.mount_point()) {
      return true;
    }
    observer_.progress("running verify", 0);
    const verify::Request request{
        .paths = {*subject_.mount_point()}, .expected = Transport::rdma, .ignored = request_.ignored};
    const verify::Verification verification = verify::verify(request);
    const auto* ours =
        first_of(verification.mounts, [&](const auto& each) { return each.mount.path() == subject_.mount_point(); });
    // Without a ticket of its own, root may be refused where --user is not.
    const bool is_silent =
        ours == nullptr || any_of(ours->connections, [](const auto& each) { return !each.answered.value_or(true); });
    if (wants("verify") || is_silent || !ours->mount.is_rdma()) {
      add_findings("verify", verification.exit_status(), verification.findings);
      add_hosts("verify", request);
    }
    for (const doctor::Finding& finding : verification.findings) {
      if (finding.id == "mount.nconnect" && finding.weight() == doctor::Status::warn) {
        lacks_connections_ = finding.summary;
      }
    }
    result_.options = ours == nullptr ? "" : ours->mount.options.text();
    return !is_silent;
  }

  void run_in_scratch() {
    try {
      const host::MountOptions options = subject_.settle();
      result_.options = options.text();
      version_ = options.version().value_or("");
      const bool measures = !speed_workloads(request_.speed).empty();
      const target::ScratchPlan plan{.files = measures ? request_.speed.jobs : 0,
                                     .file_size = request_.speed.file_size,
                                     .other_space = space_for_checks + (request_.failover ? failover_file_size : 0)};
      target::with_scratch(subject_.target(), plan, observer_, [&](const target::Scratch& scratch) {
        work_ = scratch.directory + "/" + target::work_directory;
        check_shapes();
        check_own_mount();
        if (timeouts_left_ > 0) {
          append(result_.checks, check_speed(request_.speed, subject_.target(), scratch, observer_));
        } else if (measures) {
          result_.checks.push_back(prevented("Earlier checks have timed out or lost the server.", "speed"));
        }
        check_failover(options);
      });
    } catch (const Error& error) {
      if (error.exit() == Exit::bad_input &&
          !any_of(result_.checks, [](const CheckResult& each) { return each.status == Status::fail; })) {
        throw;
      }
      const std::string summary(trim(as_sentence(error.what()) + " " + error.fix()));
      result_.checks.push_back(error.exit() == Exit::failed ? CheckResult{Status::fail, summary, "scratch"}
                                                            : prevented(summary, "scratch"));
    }
  }

  std::vector<Check> chosen(std::vector<Check> checks, const std::string& version) const {
    std::erase_if(checks, [&](const Check& each) { return !wants(each.id) || version < each.oldest_version; });
    return checks;
  }

  std::vector<CheckResult> run_again(const std::vector<Check>& checks, Transport transport, const std::string& version,
                                     unsigned& timeouts_left) {
    const auto start_peer = [&] {
      return transport == Transport::tcp ? subject_.start_peer_over(transport, work_, version)
                                         : subject_.start_peer(work_, version);
    };
    try {
      return run_checks(checks, subject_.over(transport, version).inside(work_), start_peer, timeouts_left,
                        [&](const std::string& activity, double done) {
                          observer_.progress(fmt::format("again, over {}: {}", title_of(transport), activity), done);
                        });
    } catch (const Error& error) {
      timeouts_left = 0;
      return {checks.size(), skipped(as_sentence(error.what()))};
    }
  }

  void add_culprits(std::vector<CheckResult>& results, const std::vector<Check>& checks, const std::string& version) {
    const bool has_hung = timeouts_left_ < most_timeouts;
    std::map<Transport, unsigned> timeouts_left{{Transport::tcp, 1}, {Transport::rdma, has_hung ? 0 : 1}};
    find_culprits(results, checks, version, [&](const auto& failed, Transport transport, const std::string& on) {
      return run_again(failed, transport, on, timeouts_left[transport]);
    });
  }

  void add_checks(const std::vector<Check>& checks, const target::Target& target, const std::string& version,
                  const std::optional<remote::SshTarget>& host = {}) {
    auto results = run_checks(
        checks, target.inside(work_), [&] { return subject_.start_peer(work_, version, host); }, timeouts_left_,
        observer_.progress);
    if (!host) {
      add_culprits(results, checks, version);
    }
    for (CheckResult& result : results) {
      result.version = version;
      result.host = host ? std::optional(host->destination) : std::nullopt;
    }
    append(result_.checks, results);
  }

  // The mount's own version comes first.
  void check_shapes() {
    std::vector<std::string> versions{version_};
    for (const char* version : {"4.2", "4.1", "4.0", "3"}) {
      add_once<std::string>(versions, version);
    }
    for (const std::string& version : request_.versions.empty() ? versions : request_.versions) {
      const std::vector<Check> checks = chosen(shape_checks(), version);
      if (checks.empty()) {
        continue;
      }
      try {
        const bool will_mount = timeouts_left_ > 0;
        add_checks(checks, subject_.over(Transport::rdma, version), version);
        if (will_mount) {
          result_.versions.push_back(version);
        }
      } catch (const Error& error) {
        note_unusable(version, error);
      }
    }
  }

  // A server may refuse a version over RDMA, but must not leave it hanging.
  void note_unusable(const std::string& version, const Error& error) {
    std::vector<CheckResult> results{{.status = Status::fail,
                                      .summary = as_sentence(error.what()),
                                      .id = "scratch",
                                      .version = version,
                                      .has_timed_out = true}};
    if (error.code() == ETIMEDOUT || error.code() == EIO) {
      add_culprits(results, {{"scratch", "3", [](Site&) { return passed(""); }}}, version);
    }
    if (results[0].culprit == Culprit::rdma) {
      append(result_.checks, results);
    } else if (version == version_ || !request_.versions.empty()) {
      throw cannot_test(error.what(), error.fix());
    } else {
      result_.not_tested.push_back(fmt::format("NFS {} over RDMA: {}.", version, error.what()));
    }
  }

  void check_own_mount() {
    std::vector<Check> checks = semantic_checks();
    if (lacks_connections_ && wants(paths_check().id)) {
      result_.checks.push_back({Status::fail, *lacks_connections_, paths_check().id, version_});
    } else {
      checks.insert(checks.begin(), paths_check());
    }
    add_checks(chosen(checks, version_), subject_.target(), version_);
    std::erase_if(checks, [](const Check& each) {
      return !is_one_of(each.id, {"app.locks", "app.append", "app.close-to-open"});
    });
    for (const remote::SshTarget& host : request_.hosts) {
      try {
        add_checks(chosen(checks, version_), subject_.target(), version_, host);
      } catch (const Error& error) {
        const std::string summary = as_sentence(remote::on_host(host.destination, error).what());
        result_.checks.emplace_back(prevented(summary, "scratch")).host = host.destination;
      }
    }
  }

  void check_failover(const host::MountOptions& options) {
    if (!request_.failover) {
      return;
    }
    target::Target target = subject_.target().inside(work_);
    const host::MountOptions& own = target.source ? target.source->spec.options : options;
    if (own.has("soft") || own.has("softerr")) {
      result_.checks.push_back({Status::fail,
                                "The mount is soft, so a fault reaches its programs as an error, and can lose writes.",
                                "failover.recovery"});
      return;
    }
    if (any_of(result_.checks, [](const CheckResult& each) { return each.has_timed_out; })) {
      result_.checks.push_back(prevented("Checks have timed out even before any fault.", "failover.recovery"));
      return;
    }
    if (target.source) {
      target.source->spec.is_hard = true;
    }
    result_.failover =
        run_failover(target, subject_.over(Transport::rdma, version_).inside(work_), *request_.failover, observer_);
    append(result_.checks, judge_failover(*result_.failover, request_.max_stall));
  }

  void list_the_untested() {
    const auto unless_asked = [&](bool is_asked, const char* sentence) {
      if (!is_asked) {
        result_.not_tested.emplace_back(sentence);
      }
    };
    unless_asked(request_.only.empty(), "Any check that --check leaves out.");
    if (!request_.versions.empty()) {
      result_.not_tested.push_back("The shapes of message on any NFS version but " + join(request_.versions, ", ") +
                                   ".");
    }
    unless_asked(subject_.mount_point().has_value(),
                 "A mount of the host's own, and so `verify`. Only private mounts of the export were used.");
    unless_asked(request_.ssh.has_value(), "The server's own configuration, which --ssh would read.");
    unless_asked(!request_.hosts.empty(),
                 "Other client hosts, which --hosts would add. The second client was a private mount on this one.");
    const record::Gates& gates = request_.speed.gates;
    unless_asked(gates.has(&record::Limits::min_throughput), "Throughput, which --min-throughput would measure.");
    unless_asked(gates.has(&record::Limits::min_iops), "IOPS, which --min-iops would measure.");
    unless_asked(gates.has(&record::Limits::max_latency), "Latency, which --max-latency would measure.");
    if (gates.limits(true) != record::Limits{}) {
      result_.not_tested.push_back(
          fmt::format("The speed of reads from the server's disks, if its cache holds the {} of --size.",
                      format_bytes(request_.speed.file_size * request_.speed.jobs)));
    }
    unless_asked(request_.failover.has_value(), "Recovery from a fault, which --failover would test.");
  }

  const Request& request_;
  const Observer& observer_;
  Subject subject_;
  Acceptance result_;
  std::string version_;
  std::string work_;                              // The work directory, inside the target.
  std::optional<std::string> lacks_connections_;  // What `verify` says of those that were asked for.
  unsigned timeouts_left_ = most_timeouts;
};

}  // namespace

Acceptance run_acceptance(const Request& request, const Observer& observer) {
  require_known_ids(request.only);
  speed_workloads(request.speed);  // Refuses what cannot run.
  Examination examination(request, observer);
  if (::geteuid() != 0) {
    throw cannot_test("accept makes private mounts, which needs root",
                      "Run it with sudo. --user sets who does the I/O.");
  }
  return examination.run();
}

}  // namespace nfsordma::accept
