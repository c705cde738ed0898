#include "accept/runner.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include <fmt/format.h>

#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "nfs/status.h"
#include "target/fault.h"

namespace nfsordma::accept {
namespace {

using Counts = counters::ConnectionCounters;

// The chunk counters are the connection's. Our own CLOSE or DELEGRETURN may end just outside a reading.
bool has_foreign_calls(const Wire& wire) { return wire.rise(&Counts::replies) > wire.calls().sends + 4; }

void require_calm(const Wire& wire) {
  for (std::size_t index = 0; index < std::min(wire.before.connections.size(), wire.after.connections.size());
       ++index) {
    // A further connection is made on its first use. Over TCP the kernel counts that twice.
    const Counts& before = wire.before.connections[index];
    if (wire.after.connections[index].connects >
        std::max<std::uint64_t>(before.connects, before.protocol == "tcp" ? 2 : 1)) {
      throw check_failed("the data is intact, but the connection was lost and made again");
    }
  }
  if (wire.rise(&Counts::bad_messages) > 0) {
    throw check_failed("the client could not decode a reply");
  }
}

CheckResult run_one(const Check& check, LocalFiles& here, Peer& peer) {
  Site site{here, peer, fmt::format("{}-{}", check.id, random_name()), here.opened().options().value()};
  CheckResult result;
  try {
    const Wire whole = here.measure([&] { result = check.run(site); });
    require_calm(whole);
    if (result.status == Status::skipped || site.proofs.empty()) {
      return result;
    }
    if (whole.has_layouts()) {
      return not_provoked("The data is intact. But pNFS sends it over connections that the counters do not show.");
    }
    if (any_of(site.proofs, has_foreign_calls)) {
      return not_provoked(
          "The data is intact. But other programs used the same connection, so its counters prove no shape.");
    }
    return result;
  } catch (const Error& thrown) {
    const Error error = here.with_true_code(thrown);
    // With EPIPE the second client's process or its ssh has ended.
    if (contains(std::array{ENOSPC, EDQUOT, EPIPE}, error.code())) {
      return prevented(as_sentence(error.what()));
    }
    return {.status = Status::fail,
            .summary = as_sentence(error.what()),
            .has_timed_out = error.code() != EIO && target::is_fault_of_path(error)};
  }
}

// Waits out a grace period, and opens the connections that were closed as idle. A check would fail for either.
void wake(LocalFiles& here) {
  here.opened().begin("opening a first file", nfs::grace_period);
  const Fd file = here.open("first", O_WRONLY | O_CREAT);
  struct statfs unused{};
  for (std::size_t left = 2 * here.opened().counters().value().connections.size(); left > 0; --left) {
    check(::fstatfs(file.get(), &unused), "call the server");
  }
}

// Each result is written at once, since the next check may hang. Returns after the first fault of the path.
void run_in_child(std::span<const Check> checks, const target::Target& target, Peer& peer, const Capture& results,
                  Heartbeat& heartbeat) {
  LocalFiles here(target, heartbeat);
  wake(here);
  Channel out(Fd(::dup(results.descriptor())), "the main process");
  out.send({{"opened", true}});
  const std::string version = here.opened().options().value().version().value_or("");
  for (const Check& check : checks) {
    // The second client's own deadline comes first.
    here.opened().begin(fmt::format("checking {} on NFS {}", check.id, version), 10s);
    const Clock::time_point start = Clock::now();
    CheckResult result = run_one(check, here, peer);
    result.elapsed = Clock::now() - start;
    out.send(encode(result));
    if (result.has_timed_out) {
      return;
    }
  }
}

// At least one result.
std::vector<CheckResult> run_some(std::span<const Check> checks, const target::Target& target, Peer& peer,
                                  const OnProgress& on_progress) {
  const Capture written;
  std::optional<Error> end;
  try {
    run_isolated([&](Heartbeat& heartbeat) { run_in_child(checks, target, peer, written, heartbeat); }, on_progress);
  } catch (const Error& error) {
    if (written.whole().empty()) {
      throw;
    }
    end = error;
  }
  const std::string text = written.whole();
  const auto lines = split(trim(text), '\n');
  auto results = transformed(std::span(lines).subspan(1),
                             [](std::string_view line) { return decode<CheckResult>(parse_json(line)); });
  if (end && results.size() < checks.size() && (results.empty() || !results.back().has_timed_out)) {
    const CheckResult hung{.status = Status::fail, .summary = as_sentence(end->what()), .has_timed_out = true};
    results.push_back(target::is_fault_of_path(*end) ? hung : prevented(hung.summary));
  }
  return results;
}

}  // namespace

std::string as_sentence(std::string clause) {
  if (!clause.empty() && !mentions(words(clause).front(), {".", "/", ":"})) {
    clause[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(clause[0])));
  }
  return clause.ends_with('.') ? clause : clause + ".";
}

std::vector<CheckResult> run_checks(const std::vector<Check>& checks, const target::Target& target,
                                    const std::function<std::unique_ptr<Peer>()>& start_peer, unsigned& timeouts_left,
                                    const OnProgress& on_progress) {
  std::vector<CheckResult> results;
  while (results.size() < checks.size() && timeouts_left > 0) {
    try {
      append(results, run_some(std::span(checks).subspan(results.size()), target, *start_peer(), on_progress));
      timeouts_left -= results.back().has_timed_out ? 1 : 0;
    } catch (const Error& error) {
      if (results.empty()) {
        throw;
      }
      results.resize(checks.size(), prevented(as_sentence(error.what())));
    }
  }
  results.resize(checks.size(), prevented("Earlier checks have timed out or lost the server, and so would this."));
  for (std::size_t index = 0; index < checks.size(); ++index) {
    results[index].id = checks[index].id;
  }
  return results;
}

}  // namespace nfsordma::accept
