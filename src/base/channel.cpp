#include "base/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>

#include <fmt/format.h>

#include "base/interrupt.h"
#include "base/json.h"
#include "base/text.h"

namespace nfsordma {
namespace {

constexpr Duration send_timeout = 30s;

struct SentError {
  std::string message;
  std::string fix;
  int exit_status = 0;
  int code = 0;

  static void fields(auto& self, auto& field) {
    field("message", self.message);
    field("fix", self.fix);
    field("exit_status", self.exit_status);
    field("errno", self.code);
  }
};

}  // namespace

Channel::Channel(Fd input, Fd output, std::string peer)
    : input_(std::move(input)), output_(std::move(output)), peer_(std::move(peer)) {}

Channel::Channel(Fd socket, std::string peer)
    : input_(std::move(socket)),
      output_(check(::fcntl(input_.get(), F_DUPFD_CLOEXEC, 0), "duplicate a socket")),
      peer_(std::move(peer)) {}

void Channel::send(const Json& message) { send_bytes(compact_json(message) + "\n"); }

void Channel::send_bytes(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    if (!wait_writable(output_.get(), Deadline(send_timeout))) {
      throw cannot_test(fmt::format("{} has read nothing for {}", peer_, format_duration(send_timeout)));
    }
    // A writable pipe takes this much without blocking.
    const ssize_t written = ::write(output_.get(), rest.data(), std::min<std::size_t>(rest.size(), PIPE_BUF));
    if (written < 0 && errno != EINTR && errno != EAGAIN) {
      throw os_error(errno, "write to", peer_);
    }
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void Channel::send_error(const Error& error) noexcept {
  try {
    const CleanupScope cleanup;
    send({{"error", encode(SentError{error.what(), error.fix(), static_cast<int>(error.exit()), error.code()})}});
  } catch (const std::exception&) {
    // There is nobody left to tell.
  }
}

Json Channel::receive(const Deadline& deadline) {
  const auto line = receive_line(deadline);
  if (!line) {
    throw cannot_test(peer_ + " ended unexpectedly", {}, EPIPE);
  }
  SentError sent;
  try {
    Json message = parse_json(*line);
    json_detail::expect(message.is_object(), "", "an object");
    if (!message.contains("error")) {
      return message;
    }
    sent = decode<SentError>(message["error"], "error");
  } catch (const Error& error) {
    throw cannot_test(fmt::format("{} sent a message that makes no sense: {}", peer_, error.what()));
  }
  // Whatever the peer claims, an error never becomes a success.
  const bool known =
      sent.exit_status >= static_cast<int>(Exit::failed) && sent.exit_status <= static_cast<int>(Exit::cannot_test);
  throw Error(known ? static_cast<Exit>(sent.exit_status) : Exit::cannot_test, sent.message, sent.fix, sent.code);
}

std::optional<std::string> Channel::receive_line(const Deadline& deadline) {
  while (!has_line()) {
    if (unread_.size() > longest_message_) {
      throw cannot_test(fmt::format("{} sent a message of more than {}", peer_, format_bytes(longest_message_)));
    }
    if (!wait_readable(input_.get(), deadline)) {
      throw cannot_test(fmt::format("{} did not answer within {}", peer_, format_duration(deadline.allowed())), {},
                        ETIMEDOUT);
    }
    if (!read_more()) {
      return std::nullopt;
    }
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  --lines_unread_;
  return line;
}

std::optional<std::string> Channel::await_line(std::string_view mark, const Deadline& deadline) {
  while (const auto line = receive_line(deadline)) {
    if (const std::size_t start = line->find(mark); start != std::string::npos) {
      return line->substr(start + mark.size());
    }
    skipped_ = trim(*line).empty() ? skipped_ : *line;
    if (deadline.passed()) {
      break;
    }
  }
  return std::nullopt;
}

bool Channel::wait_for_input(const Deadline& deadline) const {
  return has_line() || wait_readable(input_.get(), deadline);
}

bool Channel::has_ended() { return !has_line() && wait_readable(input_.get(), Deadline(0s)) && !read_more(); }

void Channel::close_output() { ::shutdown(output_.get(), SHUT_WR); }

bool Channel::read_more() {
  std::array<char, 4_KiB> chunk{};
  const ssize_t length = ::read(input_.get(), chunk.data(), chunk.size());
  // A socket whose peer closed with data unread reports a reset instead of its end.
  if (length == 0 || (length < 0 && errno == ECONNRESET)) {
    return false;
  }
  if (length < 0 && errno != EINTR && errno != EAGAIN) {
    throw os_error(errno, "read from", peer_);
  }
  unread_.append(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
  lines_unread_ += std::count(chunk.begin(), chunk.end(), '\n');
  return true;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace nfsordma
