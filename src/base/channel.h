#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "base/deadline.h"
#include "base/error.h"
#include "base/handle.h"
#include "base/units.h"

namespace nfsordma {

using Json = nlohmann::ordered_json;

// JSON objects, one a line, to and from another process: a child, the agent behind ssh, or a link test's peer.
class Channel {
 public:
  // `peer` names the other end in error messages.
  Channel(Fd input, Fd output, std::string peer);
  Channel(Fd socket, std::string peer);

  void send(const Json& message);
  void send_bytes(std::string_view bytes);

  // Makes the peer's next receive throw this error. Does nothing if the peer has gone.
  void send_error(const Error& error) noexcept;

  // Throws if the peer has gone, has sent an error or something else than an object, or misses the deadline.
  Json receive(const Deadline& deadline);

  // Nothing if the peer has closed its end.
  std::optional<std::string> receive_line(const Deadline& deadline);

  // What follows the mark in the first line that has it. Nothing if there is none before the end or the deadline.
  std::optional<std::string> await_line(std::string_view mark, const Deadline& deadline);

  // The last line that await_line passed over.
  const std::string& skipped() const { return skipped_; }

  // Whether there is something to receive by the deadline, or the peer has gone.
  bool wait_for_input(const Deadline& deadline) const;

  // Whether the peer has closed its end, with nothing left to receive. Does not wait.
  bool has_ended();

  // For a socket: the peer reads its end, and can still send.
  void close_output();

  void limit_messages(std::size_t longest) { longest_message_ = longest; }

  int descriptor() const { return input_.get(); }
  const std::string& peer() const { return peer_; }

 private:
  bool has_line() const { return lines_unread_ > 0; }
  bool read_more();

  Fd input_;
  Fd output_;
  std::string peer_;
  std::string unread_;
  std::string skipped_;
  std::ptrdiff_t lines_unread_ = 0;
  std::size_t longest_message_ = 16_MiB;
};

// The two ends of a connected pair of Unix sockets.
std::pair<Fd, Fd> socket_pair();

}  // namespace nfsordma
