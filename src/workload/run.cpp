#include "workload/run.h"

#include "base/interrupt.h"
#include "workload/thread_group.h"

namespace nfsordma::workload {
namespace {

// On a cache line of its own, so that no job's counting slows another's.
struct alignas(128) Member {
  std::atomic<std::uint64_t> requests_done{0};
  std::unique_ptr<Worker> worker;
  Tally tally;
};

// The workers of one job, each on its own thread.
class Team {
 public:
  Team(engine::Directory& directory, const std::vector<Assignment>& assignments, const Hooks& hooks)
      : hooks_(hooks),
        members_(assignments.size()),
        threads_(static_cast<unsigned>(assignments.size()),
                 [this](unsigned index) { members_[index].worker.reset(); }) {
    threads_.perform(
        [&](unsigned index, const std::stop_token& stop) {
          if (const Cpus& cpus = assignments[index].job.cpus; !cpus.empty()) {
            run_on({cpus[index % cpus.size()]});
          }
          members_[index].worker =
              std::make_unique<Worker>(directory, assignments[index], members_[index].requests_done, stop);
        },
        throw_if_interrupted);
  }

  // `fraction_done` is given the number of requests completed so far.
  void each(const std::function<void(Member&)>& task, const std::function<double(std::uint64_t)>& fraction_done) {
    std::uint64_t seen = requests_done();
    threads_.perform([&](unsigned index, const std::stop_token& /*stop*/) { task(members_[index]); },
                     [&] {
                       throw_if_interrupted();
                       if (const std::uint64_t done = requests_done(); done != seen) {
                         seen = done;
                         hooks_.on_progress(std::min(fraction_done(done), 1.0));
                       }
                     });
  }

  Result result() const {
    Result result{.engine = members_.front().worker->describe()};
    for (const Member& member : members_) {
      result.tally.measured.overlay(member.tally.measured);
      result.tally.bytes_written += member.tally.bytes_written;
      if (auto engine = member.worker->describe(); engine.notes.size() > result.engine.notes.size()) {
        result.engine = std::move(engine);  // The memlock limit can run out at any job.
      }
    }
    return result;
  }

 private:
  std::uint64_t requests_done() const {
    std::uint64_t sum = 0;
    for (const Member& member : members_) {
      sum += member.requests_done.load(std::memory_order_relaxed);
    }
    return sum;
  }

  const Hooks& hooks_;
  std::vector<Member> members_;
  ThreadGroup threads_;
};

std::vector<Assignment> assign(const Files& files, const Job& job, engine::Access access, std::uint64_t order_seed) {
  const std::uint64_t blocks = job.file_size / job.block_size;
  const bool shared = files.names.size() < job.jobs;
  std::vector<Assignment> assignments;
  for (unsigned index = 0; index < job.jobs; ++index) {
    const unsigned file = shared ? 0 : index;
    // Jobs on one file start far apart, or all but the first would read from a cache.
    const std::uint64_t lead = shared || job.is_random() ? blocks / job.jobs * index : 0;
    assignments.push_back({job, files.names.at(file), access, scramble(files.data_seed + file), order_seed + lead});
  }
  return assignments;
}

}  // namespace

void lay_out(engine::Directory& directory, const Files& files, std::uint64_t size, bool buffered, const Hooks& hooks,
             std::optional<std::uint64_t> rate) {
  const Job job{.pattern = Pattern::write,
                .block_size = 1_MiB,
                .depth = 4,
                .jobs = static_cast<unsigned>(files.names.size()),
                .file_size = laid_out_size(size),
                .buffered = buffered,
                .verify = true,
                .rate = rate};
  const auto requests = static_cast<double>(job.file_size * job.jobs) / static_cast<double>(job.block_size);
  Team(directory, assign(files, job, engine::Access::create, 0), hooks)
      .each([](Member& member) { member.worker->lay_out(); },
            [&](std::uint64_t done) { return static_cast<double>(done) / requests; });
}

Result run(engine::Directory& directory, const Files& files, const Job& job, std::uint64_t order_seed,
           const Hooks& hooks) {
  Team team(directory, assign(files, job, job.writes() ? engine::Access::read_write : engine::Access::read, order_seed),
            hooks);
  const auto by_the_clock = [&, begun = Clock::now()](std::uint64_t /*done*/) {
    return to_seconds(Clock::now() - begun) / to_seconds(job.warmup + job.time);
  };
  const auto run_for = [&](Duration time) {
    team.each([time, start = Clock::now()](Member& member) { member.tally = member.worker->run(start, time); },
              by_the_clock);
  };

  if (job.warmup > 0s) {
    run_for(job.warmup);
  }
  hooks.before_timing();
  run_for(job.time);
  hooks.after_timing();
  if (job.verify && job.writes()) {
    team.each([](Member& member) { member.worker->read_back(); }, by_the_clock);
  }
  return team.result();
}

}  // namespace nfsordma::workload
