#include "rpc/call_keys.h"
#include "support/fake_verbs/device.h"
#include "verbs/two_ends.h"

// What the stand-in and a real device must do alike. The unit tests run these on each profile. The lab runs them on rxe
// and siw, from a program that has the real libraries.
namespace nfsordma::verbs {
namespace {

class VerbsAgree : public TwoEnds {
 protected:
  void SetUp() override {
#ifdef NFSORDMA_REAL_VERBS
    address_ = Address::parse("192.0.2.2").value();
#else
    device_ = std::make_shared<fake_verbs::Device>(GetParam());
#endif
    reconnect();
  }

  // iWARP may call a Write or Send done before the peer has judged it. A Read comes back only after that.
  ibv_wc_status outcome_of(ibv_wr_opcode opcode, ibv_sge sge, ibv_sge target = {}) {
    const ibv_sge sink = near_->local(1);
    ibv_sge source = far_->remote();
    EXPECT_EQ(near_->post(opcode, sge, target), 0);
    const ibv_wc_status status = near_->next_status();
    if (status != IBV_WC_SUCCESS || !is_iwarp()) {
      return status;
    }
    return near_->post(IBV_WR_RDMA_READ, sink, source) == 0 ? near_->next_status() : IBV_WC_WR_FLUSH_ERR;
  }

  // iWARP's drivers tell the sender little more than that the connection has ended.
  static testing::Matcher<ibv_wc_status> fails_with(ibv_wc_status status) {
    return is_iwarp() ? testing::Matcher<ibv_wc_status>(testing::Ne(IBV_WC_SUCCESS)) : testing::Eq(status);
  }
};

TEST_P(VerbsAgree, EachOperationMovesItsBytes) {
  near_->memory[9] = std::byte{1};
  EXPECT_EQ(outcome_of(IBV_WR_RDMA_WRITE, near_->local(10, 0), far_->remote()), IBV_WC_SUCCESS);
  EXPECT_EQ(far_->memory[9], std::byte{1});
  far_->memory[19] = std::byte{2};
  EXPECT_EQ(outcome_of(IBV_WR_RDMA_READ, near_->local(20), far_->remote()), IBV_WC_SUCCESS);
  EXPECT_EQ(near_->memory[19], std::byte{2});
  near_->memory[29] = std::byte{3};
  far_->post_receive(far_->local(64));
  EXPECT_EQ(outcome_of(IBV_WR_SEND, near_->local(30)), IBV_WC_SUCCESS);
  EXPECT_EQ(far_->next_completion().byte_len, 30U);
  EXPECT_EQ(far_->memory[29], std::byte{3});
}

TEST_P(VerbsAgree, TheLocalKeyAndBoundsAreChecked) {
  // Linux 6.12's rxe fails the queue pair first, and then flushes the bad request with the rest. The stand-in does not.
  const auto is_refused =
      testing::AnyOf(fails_with(IBV_WC_LOC_PROT_ERR), device_ ? IBV_WC_LOC_PROT_ERR : IBV_WC_WR_FLUSH_ERR);
  EXPECT_THAT(outcome_of(IBV_WR_RDMA_WRITE, near_->local(65), far_->remote()), is_refused);
  reconnect();
  EXPECT_THAT(outcome_of(IBV_WR_RDMA_WRITE, far_->local(1), far_->remote()),
              testing::AnyOf(is_refused, IBV_WC_LOC_QP_OP_ERR))
      << "a key of another domain, for which Linux 6.1's rxe gives the second";
  reconnect();
  EXPECT_THAT(outcome_of(IBV_WR_RDMA_READ, near_->local(1, 0), far_->remote()), fails_with(IBV_WC_LOC_PROT_ERR));
}

TEST_P(VerbsAgree, TheRemoteKeyBoundsAndAccessAreChecked) {
  for (const int shift : {-1, 1}) {
    ibv_sge target = far_->remote();
    target.addr += static_cast<std::uint64_t>(shift);
    EXPECT_THAT(outcome_of(IBV_WR_RDMA_WRITE, near_->local(64), target), fails_with(IBV_WC_REM_ACCESS_ERR)) << shift;
    reconnect();
  }
  EXPECT_THAT(outcome_of(IBV_WR_RDMA_WRITE, near_->local(1), far_->remote(IBV_ACCESS_REMOTE_READ)),
              fails_with(IBV_WC_REM_ACCESS_ERR));
  reconnect();
  EXPECT_THAT(outcome_of(IBV_WR_RDMA_READ, near_->local(1), far_->remote(IBV_ACCESS_LOCAL_WRITE)),
              fails_with(IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(error_of([&] { far_->remote(IBV_ACCESS_REMOTE_WRITE); }), HasSubstr("cannot register"));
}

TEST_P(VerbsAgree, ASendNeedsAReceiveThatHoldsIt) {
  EXPECT_THAT(outcome_of(IBV_WR_SEND, near_->local(1)), fails_with(IBV_WC_RNR_RETRY_EXC_ERR));
  reconnect();
  far_->post_receive(far_->local(8));
  EXPECT_NE(outcome_of(IBV_WR_SEND, near_->local(9)), IBV_WC_SUCCESS);
  EXPECT_NE(far_->next_status(), IBV_WC_SUCCESS);
}

TEST_P(VerbsAgree, OnlyASignalledRequestCompletes) {
  const ibv_sge source = near_->local(1);
  const ibv_sge target = far_->remote();
  EXPECT_EQ(near_->post(IBV_WR_RDMA_WRITE, source, target, 0), 0);
  EXPECT_EQ(near_->post(IBV_WR_RDMA_READ, source, target), 0);
  EXPECT_EQ(near_->next_completion().opcode, IBV_WC_RDMA_READ);
}

TEST_P(VerbsAgree, InlineDataIsTakenAtOnce) {
  near_->memory[7] = std::byte{1};
  EXPECT_EQ(near_->post(IBV_WR_RDMA_WRITE, near_->local(8), far_->remote(), IBV_SEND_INLINE), 0);
  near_->memory[7] = std::byte{2};
  EXPECT_EQ(outcome_of(IBV_WR_RDMA_READ, near_->local(8), far_->remote()), IBV_WC_SUCCESS);
  EXPECT_EQ(near_->memory[7], std::byte{1});
}

TEST_P(VerbsAgree, OnlyALaterCompletionRaisesAnEvent) {
  std::array<pollfd, 2> watched{};
  far_->post_receive(far_->local(1));
  far_->post_receive(far_->local(1));
  EXPECT_EQ(outcome_of(IBV_WR_SEND, near_->local(1)), IBV_WC_SUCCESS);
  EXPECT_EQ(far_->next_status(), IBV_WC_SUCCESS);
  far_->connection.prepare_to_sleep(watched);
  EXPECT_FALSE(wait_readable(watched[0].fd, Deadline(0s)));
  EXPECT_EQ(outcome_of(IBV_WR_SEND, near_->local(1)), IBV_WC_SUCCESS);
  EXPECT_TRUE(wait_readable(watched[0].fd, Deadline(20s)));
}

TEST_P(VerbsAgree, ADisconnectFlushesOneEndAndTellsTheOther) {
  near_->post_receive(near_->local(1));
  ::rdma_disconnect(near_->connection.endpoint().id());
  EXPECT_EQ(near_->next_status(), IBV_WC_WR_FLUSH_ERR);
  std::array<pollfd, 2> watched{};
  far_->connection.prepare_to_sleep(watched);
  ASSERT_TRUE(wait_for_any(watched, Deadline(20s)));
  EXPECT_THAT(error_of([&] { far_->connection.wake(watched); }), HasSubstr("the peer closed it"));
}

TEST_P(VerbsAgree, AKeyForOneCallOpensOnlyItsBytesAndOnlyUntilItIsClosed) {
  for (const auto& [length, is_closed] : {std::pair{8U, false}, {9U, false}, {8U, true}}) {
    if (length > 8 && testing::PrintToString(GetParam()) == "rxe") {
      continue;  // It holds a window only to the bounds of its region.
    }
    reconnect();
    ASSERT_EQ(outcome_of(IBV_WR_RDMA_READ, near_->local(1), far_->remote()), IBV_WC_SUCCESS);
    rpc::SendQueue sends;
    rpc::CallKeys keys(far_->connection, sends, 1, 1, true);
    EXPECT_EQ(keys.has_windows(), GetParam().has_windows);
    const auto bytes = std::span(far_->memory).subspan(16, 8);
    const std::uint32_t key = keys.open(0, keys.prepare(far_->memory), bytes, IBV_ACCESS_REMOTE_WRITE);
    ibv_send_wr notice = empty_send(IBV_WR_SEND, 0);
    near_->post_receive(near_->local(1));
    sends.add(notice);
    sends.flush(far_->connection);
    ASSERT_EQ(near_->next_status(), IBV_WC_SUCCESS);
    if (is_closed && !keys.close(0, {})) {
      sends.flush(far_->connection);
      EXPECT_EQ(sends.complete(far_->next_completion()), 1U);
    }
    const ibv_wc_status status =
        outcome_of(IBV_WR_RDMA_WRITE, near_->local(length), {reinterpret_cast<std::uintptr_t>(bytes.data()), 0, key});
    EXPECT_THAT(status, length == 8 && !is_closed ? testing::Eq(IBV_WC_SUCCESS) : fails_with(IBV_WC_REM_ACCESS_ERR))
        << length << " bytes, closed: " << is_closed;
  }
}

TEST_P(VerbsAgree, NothingListensOnAFreePort) {
  const Deadline deadline(20s);
  TestEnd end(Endpoint::toward(address_.with_port(9), deadline));
  EXPECT_THAT(error_of([&] { end.connection.connect({}, Reads::incoming, deadline); }),
              HasSubstr("nothing is listening"));
}

TEST_P(VerbsAgree, TheProfileHasTheDevicesLimits) {
  ibv_device_attr device{};
  ASSERT_EQ(::ibv_query_device(near_->pair()->context, &device), 0);
  EXPECT_EQ(device.max_sge, std::min(GetParam().send_sges, GetParam().receive_sges));
  EXPECT_EQ(device.max_sge_rd, GetParam().read_sges);
  EXPECT_EQ(device.max_qp_rd_atom, GetParam().reads_served);
  EXPECT_EQ(near_->connection.endpoint().is_iwarp(), is_iwarp());
  EXPECT_EQ(near_->connection.endpoint().limits().has_datagrams, GetParam().has_datagrams);
}

INSTANTIATE_TEST_SUITE_P(On, VerbsAgree, testing::ValuesIn(fake_verbs::profiles()), testing::PrintToStringParamName());

}  // namespace
}  // namespace nfsordma::verbs
