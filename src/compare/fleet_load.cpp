#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "analysis/scaling.h"
#include "base/capability.h"
#include "base/files.h"
#include "base/ranges.h"
#include "compare/fleet.h"
#include "compare/load.h"
#include "compare/workloads.h"
#include "fiojob/result.h"
#include "nfs/status.h"
#include "target/open_target.h"
#include "trial/fio_trial.h"

namespace nfsordma::compare {
namespace {

using Member = Fleet::Member;

unsigned fewest_cpus(const Fleet& fleet) {
  unsigned fewest = UINT32_MAX;
  for (const Member& member : fleet.members()) {
    fewest = std::min(fewest, member.introduction.facts.cpu_count);
  }
  return fewest;
}

// fio's client reads and writes any file that a server names, so it must not be root. Nor may it be `nobody`, whose
// other processes could then reach the sockets through it. No distribution hands out the ids from 0x70000000.
Identity fio_clients_identity() {
  const uid_t unused = 0x7000'0000 + static_cast<uid_t>(::getpid());
  return has_capability(CAP_SETUID) ? Identity{unused, unused} : Identity::current();
}

bool is_ready(const Member& member) { return member.answer && member.fio_state; }

// fio's client starts the same job on every host, and collects their results.
class FleetLoad : public Load {
 public:
  FleetLoad(const Request& request, const Observer& observer)
      : request_(request),
        fleet_(request, observer),
        plan_(make_plan(request, fewest_cpus(fleet_))),
        asked_(plan_.sides) {
    remote::LoadRequest load = make_load_request();
    for (Member& member : fleet_.members()) {
      load.socket = member.far_socket;
      load.scratch = member.scratch;
      Fleet::ask(member, {{"load", encode(load)}});
    }
    const Clock::time_point start = Clock::now();
    fleet_.gather(plan_.hosts, [&](const std::string& /*activity*/, double /*done*/) {
      observer.progress("checking each side on each host", 0);
    });
    opening_time_ = (Clock::now() - start) / plan_.sides.size();
    agree_on_sides();
  }

  const Plan& plan() const override { return plan_; }

  Duration opening_time() const override { return opening_time_; }

  void describe(Record& record) const override {
    for (const Member& member : fleet_.members()) {
      record.hosts.push_back({member.name, member.introduction.facts});
    }
    record.address = fleet_.members().front().introduction.route.address;
    record.client = record.hosts.front().facts;
    for (const PlannedSide& side : plan_.sides) {
      record.sides.push_back(side.granted(versions_.at(side.name)));
    }
  }

  std::vector<ClientEnd> ends() override {
    return transformed(fleet_.members(), [](const Member& member) {
      return ClientEnd{member.name, survey::survey(host::Tree(member.tree)), member.introduction.route};
    });
  }

  void with_files(const Observer& observer, const std::function<void(const target::Scratch&)>& use) override {
    const std::string parent = normal_path(request_.export_name.path + "/" + request_.target.subdirectory);
    try {
      for (Member& member : fleet_.members()) {
        member.has_files = true;
        Fleet::ask(member, {{"lay_out", true}});
      }
      fleet_.gather(plan_.hosts, [&](const std::string& /*activity*/, double done) {
        observer.progress(fmt::format("laying out {} of test data", format_bytes(plan_.total_space())), done);
      });
      use({});
    } catch (...) {
      fleet_.dismiss(parent);
      throw;
    }
    fleet_.dismiss(parent);
  }

  void run(Trial& trial, const Turn& turn, const target::Scratch& /*scratch*/, std::uint64_t order_seed,
           const OnProgress& on_progress, const trial::UsageReaders& readers, const std::string& keep_in) override {
    const Workload& workload = plan_.workloads[turn.workload];
    const bool is_admins = workload.kind == record::WorkloadKind::fio;
    const fiojob::JobGroup group =
        is_admins ? plan_.groups.at(workload.name) : job_group_of(workload.job, plan_.clients[turn.client], order_seed);
    const std::size_t count = workload.hosts;
    const auto idle = [&](const std::string& activity, double /*done*/) { on_progress(activity, 0); };
    const auto side = static_cast<std::size_t>(find_named(asked_, trial.side) - asked_.data());
    for (std::size_t index = 0; index < count; ++index) {
      Fleet::ask(fleet_.members()[index], encode(remote::LoadTurn{side, group, is_admins}));
    }
    fleet_.listen_until(count, is_ready, idle);

    const auto before = trial::try_read(readers.server);
    const Clock::time_point launched = Clock::now();
    const auto results = drive_fio(count, group, on_progress, keep_in);
    const Duration window = Clock::now() - launched;
    const auto after = before ? trial::try_read(readers.server) : std::nullopt;

    std::vector<Clock::time_point> starts;
    for (std::size_t index = 0; index < count; ++index) {
      Member& member = fleet_.members()[index];
      starts.push_back(member.began_work.value_or(launched));
      Fleet::ask(member, {{"result", encode(results[index])}});
    }
    fleet_.gather(count, [&](const std::string& activity, double /*done*/) { on_progress(activity, 1); });
    for (std::size_t index = 0; index < count; ++index) {
      Member& member = fleet_.members()[index];
      Json& usage = (*member.answer)["client_usage"];
      usage = counters::from_peer(usage);
      trial.shares.push_back({member.name, starts[index] - *std::min_element(starts.begin(), starts.end()),
                              decode<trial::TrialResult>(*member.answer, member.name)});
    }
    trial.outcome = analysis::total_of(trial.shares, before, after);
    if (auto& usage = trial.outcome.server_usage) {
      usage->trim_idle_time(trial.outcome.share_of(window));  // fio's servers sleep for up to a second first.
    }
  }

 private:
  remote::LoadRequest make_load_request() const {
    remote::LoadRequest load{.export_name = request_.export_name,
                             .last_is_optional = plan_.sides.back().is_tuned,
                             .target = request_.target,
                             .files = plan_.files,
                             .file_size = plan_.file_size,
                             .other_space = plan_.other_space,
                             .samples = plan_.job_groups(),
                             .job_groups = plan_.job_groups()};
    for (const PlannedSide& side : plan_.sides) {
      host::MountOptions options = side.spec.options;
      if (side.spec.version) {
        options.set_version(*side.spec.version);
      }
      load.mounts.push_back(options.text());
    }
    if (load.last_is_optional) {  // Tuned RDMA follows tuned TCP.
      load.extra_mount = load.mounts.back();
      load.mounts.pop_back();
    }
    if (plan_.files > 0) {
      append(load.samples, transformed(plan_.clients, [](auto client) { return job_group_of({}, client, 0); }));
    }
    load.all_scratch = transformed(fleet_.members(), [](const Member& member) { return member.scratch; });
    return load;
  }

  void agree_on_sides() {
    for (const Member& member : fleet_.members()) {
      const auto readiness = decode<remote::Readiness>(*member.answer, member.name);
      if (!readiness.note.empty()) {
        add_once(plan_.warnings, readiness.note);
      }
      std::size_t mounted = 0;
      for (const PlannedSide& side : asked_) {
        const std::string& why_not =
            side.spec.transport == Transport::tcp ? readiness.why_not_last : readiness.why_not_extra;
        if (!side.is_tuned || why_not.empty()) {
          agree_on_version(side, member, readiness.versions.at(mounted++));
        } else if (const PlannedSide* planned = find_named(plan_.sides, side.name)) {
          plan_.drop_tuned_side(static_cast<std::size_t>(planned - plan_.sides.data()),
                                fmt::format("on {}, {}", member.name, why_not));
        }
      }
    }
  }

  void agree_on_version(const PlannedSide& side, const Member& member, const std::string& version) {
    const std::string& first = versions_.emplace(side.name, version).first->second;
    if (version != first) {
      throw cannot_test(
          fmt::format("{} gets NFS {}, and {} gets {}", fleet_.members().front().name, first, member.name, version),
          "Give --vers a version that every host supports.");
    }
  }

  std::vector<fiojob::Result> drive_fio(std::size_t count, const fiojob::JobGroup& group, const OnProgress& on_progress,
                                        const std::string& keep_in) {
    const Identity identity = fio_clients_identity();
    const Fd directory = open_file(fleet_.directory(), O_PATH | O_DIRECTORY);
    const auto lend = [&](const std::string& path) {
      // If ssh could not make the socket, fio fails, and `blame` says why.
      unless(ENOENT, [&] { check(::chown(path.c_str(), identity.uid, identity.gid), "change the owner of", path); });
      return fmt::format("/proc/self/fd/{}/{}", directory.get(), name_of_file(path));
    };
    check(::chmod(fleet_.directory().c_str(), 0711), "change the mode of", fleet_.directory());
    std::vector<std::string> command{"fio", "--eta=never", "--output-format=json+"};
    std::vector<std::string> sockets;
    for (std::size_t index = 0; index < count; ++index) {
      const Member& member = fleet_.members()[index];
      const std::string job_file = member.socket + ".fio";
      write_atomically(job_file, decode<std::string>(member.answer->value("job", Json()), "job"));
      append(command, {"--client=sock:" + sockets.emplace_back(lend(member.socket)), lend(job_file)});
    }
    const Capture output;
    const Capture errors;
    Child fio(command, {.output = output.descriptor(), .errors = errors.descriptor()}, [&] {
      check(::fcntl(directory.get(), F_SETFD, 0), "pass a directory to fio");
      ::setgroups(0, nullptr);  // Only root can, and only root must.
      target::become(identity);
    });
    await_end(fio, count, group.time(), on_progress);

    if (!keep_in.empty()) {
      trial::keep_fio_output(keep_in, output.whole());
    }
    std::vector<fiojob::Result> results;
    const fiojob::ClientOutput said(output.whole(), errors.text());
    for (std::size_t index = 0; index < count; ++index) {
      try {
        results.push_back(said.result_of(sockets[index], group.starts()));
      } catch (const Error& error) {
        blame(fleet_.members()[index], error);
      }
    }
    return results;
  }

  // One host that refuses the forwarding ends fio's client, and so leaves all without a result.
  [[noreturn]] void blame(Member& suspect, const Error& error) {
    for (Member& member : fleet_.members()) {
      if (member.agent->refuses_forwarding()) {
        fleet_.investigate(member, no_forwarding(member));
      }
    }
    fleet_.investigate(suspect, error);
  }

  static Error no_forwarding(const Member& member) {
    return cannot_test("ssh cannot forward fio's socket: " + member.agent->ssh_output(),
                       "Log in as root, and leave AllowStreamLocalForwarding and AllowTcpForwarding on in its sshd.");
  }

  // A job with no runtime has no deadline of its own. Its mounts are soft, and its hosts must keep in touch.
  void await_end(Child& fio, std::size_t count, std::optional<Duration> expected, const OnProgress& on_progress) {
    const Clock::time_point start = Clock::now();
    const Deadline limit(expected ? *expected + 2 * request_.target.timeout + nfs::grace_period : 24h);
    while (!fio.wait(Deadline(0s))) {
      if (limit.passed()) {
        fio.kill();
        throw check_failed("fio did not end within " + format_duration(limit.allowed()));
      }
      on_progress("", expected ? std::min(to_seconds(Clock::now() - start) / to_seconds(*expected), 1.0) : 0);
      try {
        fleet_.listen(count, 100ms);
        for (std::size_t index = 0; index < count; ++index) {
          fleet_.require_word(fleet_.members()[index]);
        }
      } catch (...) {
        fio.kill();  // Asked to stop, it would wait for its servers.
        throw;
      }
    }
  }

  const Request& request_;
  Fleet fleet_;
  Plan plan_;
  std::vector<PlannedSide> asked_;  // As the hosts know them. The plan may lose some.
  Duration opening_time_{};
  std::map<std::string, std::string> versions_;  // By side, on the first host.
};

}  // namespace

std::unique_ptr<Load> load_from_hosts(const Request& request, const Observer& observer) {
  make_plan(request, 1);  // Refuses bad input before any host is reached.
  return std::make_unique<FleetLoad>(request, observer);
}

}  // namespace nfsordma::compare
