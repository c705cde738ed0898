#include "accept/peer.h"

#include "base/interrupt.h"

namespace nfsordma::accept {
namespace {

void answer_calls(Channel& caller, LocalFiles& files) {
  caller.send({{"ready", true}});
  while (true) {
    files.opened().begin("waiting for the other client", remote::agent_patience);
    if (!caller.wait_for_input(Deadline(remote::agent_patience)) || caller.has_ended()) {
      return;
    }
    const auto call = decode<Call>(caller.receive(Deadline(10s)), "call");
    files.opened().begin("working as the second client");
    try {
      caller.send({{"answer", files.perform(call)}});
    } catch (const Error& error) {
      caller.send_error(files.with_true_code(error));
    }
  }
}

}  // namespace

void serve_peer(Channel& caller, const PeerRequest& request) {
  target::Target target = request.target;
  target.source = {request.export_name, resolve(request.export_name.host), mount::Spec::parse(request.options)};
  mount::require_mount_privilege();
  run_isolated([&](Heartbeat& heartbeat) {
    LocalFiles files(target, heartbeat);
    answer_calls(caller, files);
  });
}

// The peer's own deadlines come first, and say more.
Peer::Peer(const PeerRequest& request, const std::optional<remote::SshTarget>& host)
    : patience_(request.target.timeout + 2min) {
  if (host) {
    agent_.emplace(*host).channel().send({{"peer", encode(request)}});
  } else {
    auto ends = socket_pair();
    const auto serve = [&] {
      ends.first = Fd();
      Channel caller(std::move(ends.second), "the first client");
      try {
        serve_peer(caller, request);
      } catch (const Error& error) {
        caller.send_error(error);
      }
      return 0;
    };
    child_.emplace(serve, Streams{});
    ends.second = Fd();
    local_.emplace(std::move(ends.first), "the second client");
  }
  channel().receive(Deadline(patience_));
}

// Its mount is gone before the scratch directory is removed.
Peer::~Peer() {
  if (child_ && interrupting_signal() == 0) {
    local_.reset();
    child_->wait(Deadline(2s));
  }
}

Json Peer::perform(const Call& call) {
  try {
    channel().send(encode(call));
    return channel().receive(Deadline(patience_))["answer"];
  } catch (const Error& error) {
    throw Error(error.exit(), std::string("for the second client, ") + error.what(), error.fix(), error.code());
  }
}

}  // namespace nfsordma::accept
