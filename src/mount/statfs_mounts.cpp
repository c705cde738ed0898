#include "mount/statfs_mounts.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/isolate.h"
#include "base/path_index.h"
#include "mount/nfs_mounts.h"

namespace nfsordma::mount {
namespace {

// Numbers that children share with their parent, who can read them even if a child hangs.
class SharedNumbers : NonMovable {
 public:
  SharedNumbers(std::size_t count, int value) {
    void* memory = ::mmap(nullptr, count * sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    numbers_ = {non_null(memory == MAP_FAILED ? nullptr : static_cast<int*>(memory), "share memory"), count};
    std::fill(numbers_.begin(), numbers_.end(), value);
  }
  ~SharedNumbers() { ::munmap(numbers_.data(), numbers_.size_bytes()); }

  std::atomic_ref<int> operator[](std::size_t index) const { return std::atomic_ref(numbers_[index]); }

 private:
  std::span<int> numbers_;
};

StatfsResult totals_of(const NfsMount* mount) {
  StatfsResult totals;
  if (mount != nullptr) {
    totals.calls = mount->counters.operation("FSSTAT").calls + mount->counters.operation("STATFS").calls;
    for (const counters::ConnectionCounters& connection : mount->counters.connections) {
      totals.replies += connection.replies;
    }
  }
  return totals;
}

int call_statfs(const std::string& path) {
  // Without O_DIRECTORY, this stops at an automount point.
  const Fd directory(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct statfs status {};
  return directory && ::fstatfs(directory.get(), &status) == 0 ? 0 : errno;
}

// Each server's first mount, then each one's second: every server is asked before a dead one can hold up all callers.
std::vector<std::size_t> calling_order(const std::vector<std::string>& paths, const PathIndex<NfsMount>& mounts) {
  std::map<std::string, std::size_t> seen;
  std::vector<std::size_t> turns;
  for (const std::string& path : paths) {
    const NfsMount* mount = mounts.last_at(path);
    turns.push_back(seen[mount == nullptr ? "" : mount->address()]++);
  }
  std::vector<std::size_t> order(paths.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto left, auto right) { return turns[left] < turns[right]; });
  return order;
}

}  // namespace

std::vector<StatfsResult> statfs_mounts(const std::vector<std::string>& paths, Duration timeout) {
  if (paths.empty()) {
    return {};
  }
  const auto mounts_before = read_nfs_mounts();
  const PathIndex before(mounts_before);
  const auto order = calling_order(paths, before);
  const std::size_t callers = std::min(paths.size(), most_together);
  const SharedNumbers codes(paths.size(), ENODATA);
  const SharedNumbers taken(1, static_cast<int>(callers));
  const Deadline last_start(timeout / 2);  // A later call would be cut short, and its server blamed.
  const auto call_some = [&](std::size_t turn) {
    do {
      codes[order[turn]] = ETIMEDOUT;  // It stays if the call never returns.
      codes[order[turn]] = call_statfs(paths[order[turn]]);
      turn = static_cast<std::size_t>(taken[0]++);
    } while (turn < paths.size() && !last_start.passed());
    return Json();
  };
  run_together(callers, call_some, timeout);

  const auto mounts_after = read_nfs_mounts();
  const PathIndex after(mounts_after);
  std::vector<StatfsResult> results;
  for (const std::string& path : paths) {
    const StatfsResult from = totals_of(before.last_at(path));
    const StatfsResult to = totals_of(after.last_at(path));
    results.push_back({path, codes[results.size()], to.calls - std::min(to.calls, from.calls),
                       to.replies - std::min(to.replies, from.replies)});
  }
  return results;
}

}  // namespace nfsordma::mount
