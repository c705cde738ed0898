#include <future>

#include "support/fake_verbs/device.h"
#include "support/support.h"
#include "verbs/datagram_queue.h"

// A test on the stand-in is worth only as much as the stand-in refuses.
namespace nfsordma::fake_verbs {
namespace {

constexpr unsigned every_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

// Two entries in each queue, and four in the completion queue.
struct TestEnd {
  explicit TestEnd(verbs::Endpoint endpoint)
      : connection(std::move(endpoint), {.sends = 2, .receives = 2, .inline_bytes = 8}, verbs::Waiting::events) {}

  ibv_sge local(std::uint32_t length, unsigned access = every_access) {
    return {reinterpret_cast<std::uintptr_t>(memory.data()), length, connection.register_memory(memory, access).lkey};
  }

  // With the rkey in place of the lkey.
  ibv_sge remote(unsigned access = every_access) {
    return {reinterpret_cast<std::uintptr_t>(memory.data()), 0, connection.register_memory(memory, access).rkey};
  }

  int post(ibv_wr_opcode opcode, ibv_sge sge, ibv_sge target = {}, unsigned flags = IBV_SEND_SIGNALED) const {
    ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = flags};
    request.wr.rdma = {target.addr, target.lkey};
    ibv_send_wr* refused = nullptr;
    return ::ibv_post_send(pair(), &request, &refused);
  }

  int post_receive(ibv_sge sge) const {
    ibv_recv_wr request{.sg_list = &sge, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    return ::ibv_post_recv(pair(), &request, &refused);
  }

  ibv_wc_status next_status() const {
    ibv_wc entry{.status = IBV_WC_GENERAL_ERR};
    wait_until(Deadline(20s), [&] { return ::ibv_poll_cq(pair()->send_cq, 1, &entry) != 0; });
    return entry.status;
  }

  ibv_wc_status status_of(ibv_wr_opcode opcode, ibv_sge sge, ibv_sge target = {}) const {
    EXPECT_EQ(post(opcode, sge, target), 0);
    return next_status();
  }

  ibv_qp* pair() const { return connection.endpoint().id()->qp; }

  std::array<std::byte, 64> memory{};
  verbs::Connection connection;
};

class FakeVerbs : public testing::Test {
 protected:
  FakeVerbs() { reconnect(); }

  void reconnect(verbs::Reads reads = verbs::Reads::both_ways) {
    const Deadline deadline(20s);
    const Address loopback = Address::parse("127.0.0.1").value();
    auto listener = verbs::Endpoint::listening_on(loopback);
    near_ = std::make_unique<TestEnd>(verbs::Endpoint::toward(loopback.with_port(listener.local_port()), deadline));
    auto connected = std::async(std::launch::async, [&] { near_->connection.connect({}, reads, deadline); });
    far_ = std::make_unique<TestEnd>(listener.next_request(deadline).value());
    far_->connection.accept(deadline);
    connected.get();
  }

  Device device_;
  std::unique_ptr<TestEnd> near_;
  std::unique_ptr<TestEnd> far_;
};

TEST_F(FakeVerbs, ChecksTheLocalKeyBoundsAndAccess) {
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, near_->local(64, 0), far_->remote()), IBV_WC_SUCCESS);
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, near_->local(65), far_->remote()), IBV_WC_LOC_PROT_ERR);
  reconnect();
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_READ, near_->local(1, 0), far_->remote()), IBV_WC_LOC_PROT_ERR);
  reconnect();
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, far_->local(1), far_->remote()), IBV_WC_LOC_PROT_ERR)
      << "a key of another domain";
}

TEST_F(FakeVerbs, ChecksTheRemoteKeyBoundsAndAccess) {
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, near_->local(1), far_->local(1)), IBV_WC_REM_ACCESS_ERR) << "an lkey";
  for (const int shift : {-1, 1}) {
    reconnect();
    ibv_sge target = far_->remote();
    target.addr += static_cast<std::uint64_t>(shift);
    EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, near_->local(64), target), IBV_WC_REM_ACCESS_ERR) << shift;
  }
  reconnect();
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, near_->local(1), far_->remote(IBV_ACCESS_REMOTE_READ)),
            IBV_WC_REM_ACCESS_ERR);
  reconnect();
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_READ, near_->local(1), far_->remote(IBV_ACCESS_LOCAL_WRITE)),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(error_of([&] { far_->remote(IBV_ACCESS_REMOTE_WRITE); }), HasSubstr("cannot register"));
}

TEST_F(FakeVerbs, AllowsOnlyTheReadsThatWereAgreed) {
  reconnect(verbs::Reads::incoming);
  EXPECT_EQ(far_->status_of(IBV_WR_RDMA_READ, far_->local(1), near_->remote()), IBV_WC_SUCCESS);
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_READ, near_->local(1), far_->remote()), IBV_WC_LOC_QP_OP_ERR);
}

TEST_F(FakeVerbs, ASendNeedsAReceiveThatHoldsIt) {
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, near_->local(1)), IBV_WC_RNR_RETRY_EXC_ERR);
  reconnect();
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE_WITH_IMM, near_->local(1), far_->remote()), IBV_WC_RNR_RETRY_EXC_ERR);
  reconnect();
  far_->post_receive(far_->local(8));
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, near_->local(9)), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(far_->next_status(), IBV_WC_LOC_LEN_ERR);
  reconnect();
  far_->post_receive(far_->local(8, 0));
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, near_->local(8)), IBV_WC_REM_OP_ERR);
  EXPECT_EQ(far_->next_status(), IBV_WC_LOC_PROT_ERR);
}

TEST_F(FakeVerbs, AnEntryIsFreeOnlyOnceACompletionIsPolled) {
  const auto write = [&](unsigned flags) { return near_->post(IBV_WR_RDMA_WRITE, {}, {}, flags); };
  EXPECT_THAT((std::array{write(0), write(IBV_SEND_SIGNALED), write(0)}), ElementsAre(0, 0, ENOMEM));
  EXPECT_EQ(near_->next_status(), IBV_WC_SUCCESS);
  EXPECT_THAT((std::array{write(0), write(0), write(0)}), ElementsAre(0, 0, ENOMEM));
  EXPECT_THAT((std::array{far_->post_receive({}), far_->post_receive({}), far_->post_receive({})}),
              ElementsAre(0, 0, ENOMEM));
}

TEST_F(FakeVerbs, InlineDataIsLimitedAndTakenAtOnce) {
  const unsigned flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED;
  EXPECT_EQ(near_->post(IBV_WR_RDMA_WRITE, near_->local(9), far_->remote(), flags), EINVAL);
  near_->memory[7] = std::byte{1};
  EXPECT_EQ(near_->post(IBV_WR_RDMA_WRITE, near_->local(8), far_->remote(), flags), 0);
  near_->memory[7] = std::byte{2};
  EXPECT_EQ(near_->next_status(), IBV_WC_SUCCESS);
  EXPECT_EQ(far_->memory[7], std::byte{1});
}

TEST_F(FakeVerbs, FlushesAfterAnErrorOrADisconnect) {
  near_->post_receive({});
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, {}), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_EQ(near_->next_status(), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(near_->status_of(IBV_WR_RDMA_WRITE, {}), IBV_WC_WR_FLUSH_ERR);
  reconnect();
  near_->post_receive({});
  ::rdma_disconnect(near_->connection.endpoint().id());
  EXPECT_EQ(near_->next_status(), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(far_->status_of(IBV_WR_RDMA_WRITE, {}), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(FakeVerbs, ACompletionQueueOverruns) {
  verbs::DatagramQueue queue(near_->connection, {.sends = 5});
  ibv_send_wr request{.sg_list = nullptr, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  queue.address(request, 0, 0);
  for (int count = 0; count < 5; ++count) {
    queue.post(request);
  }
  EXPECT_TRUE(wait_until(Deadline(20s), [&] { return ::ibv_poll_cq(near_->pair()->send_cq, 0, nullptr) < 0; }));
}

TEST_F(FakeVerbs, OnlyALaterCompletionRaisesAnEvent) {
  far_->post_receive({});
  far_->post_receive({});
  std::array<pollfd, 2> watched{};
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, {}), IBV_WC_SUCCESS);
  far_->connection.prepare_to_sleep(watched);
  EXPECT_FALSE(wait_for_any(watched, Deadline(0s)));
  EXPECT_EQ(near_->status_of(IBV_WR_SEND, {}), IBV_WC_SUCCESS);
  EXPECT_TRUE(wait_for_any(watched, Deadline(0s)));
  far_->connection.wake(watched);
  EXPECT_FALSE(wait_for_any(watched, Deadline(0s)));
}

}  // namespace
}  // namespace nfsordma::fake_verbs
