#include "counters/host_usage.h"

#include "support/fake_host.h"

namespace nfsordma::counters {
namespace {

class Usage : public testing::Test {
 protected:
  Usage() { host_.file("/proc/stat", "cpu  1 2 3 400 50 6 7 8 0 0\ncpu0 0\ncpu1 0\nintr 5\n"); }

  HostUsage read(std::optional<unsigned> port = 1) const { return read_usage({"ib0", "mlx4_0", port}, host_.tree()); }

  FakeHost host_;
  const std::string ports_ = "/sys/class/infiniband/mlx4_0/ports";
};

TEST_F(Usage, ReadsEachCounter) {
  host_.file("/proc/vmstat", "pgpgout 9\npgpgin 3\n")
      .file("/sys/class/net/ib0/statistics/rx_bytes", "100\n")
      .file("/sys/class/net/ib0/statistics/tx_bytes", "20\n")
      .file("/sys/class/net/ib0/carrier_down_count", "2\n")
      .file(ports_ + "/1/counters/symbol_error", "4\n")
      .file(ports_ + "/1/hw_counters/packet_seq_err", "1\n");
  const HostUsage usage = read();
  EXPECT_EQ(usage.idle, 4580ms);
  EXPECT_EQ(usage.disk_read, 3_KiB);
  EXPECT_EQ(usage.port_bytes, 120U);
  EXPECT_EQ(usage.fabric_errors, 5U);
  EXPECT_EQ(usage.link_drops, 2U);
}

TEST_F(Usage, ReadsTcpNfsdAndTheDisk) {
  host_.file("/proc/net/snmp", "Ip: InSegs\nIp: 1\nTcp: MaxConn InSegs OutSegs RetransSegs\nTcp: -1 70 80 9\n")
      .file("/proc/net/netstat", "TcpExt: TCPOFODrop TCPOFOQueue\nTcpExt: 1 6\n")
      .file("/proc/fs/nfsd/pool_stats",
            "# pool packets-arrived sockets-enqueued threads-woken\n0 9 10 4 0\n1 9 20 5 0\n")
      .file("/sys/dev/block/259:1/stat", "  1 2 3 4 5 6 7 8 9 1000 5000 0 0\n");
  const HostUsage usage = read_usage({.disk = "259:1"}, host_.tree());
  EXPECT_THAT((std::array{usage.tcp_received, usage.tcp_sent, usage.tcp_resent, usage.tcp_out_of_order,
                          usage.nfsd_enqueued, usage.nfsd_woken, usage.disk_busy_ms}),
              ElementsAre(70U, 80U, 9U, 6U, 30U, 9U, 1000U));
  EXPECT_EQ(usage.cpus.size(), 2U);
}

TEST_F(Usage, AMissingCounterIsAbsent) {
  host_.file("/sys/class/net/ib0/statistics/rx_bytes", "100\n")
      .file(ports_ + "/1/counters/symbol_error", "N/A (no PMA)\n");
  const Json usage = encode(read().since(read()));
  for (const char* key : {"disk_read_bytes", "port_bytes", "fabric_errors", "link_drops"}) {
    EXPECT_TRUE(usage[key].is_null()) << key;
  }
}

TEST_F(Usage, TheErrorsOfACardsOtherPortAreNotCounted) {
  host_.file(ports_ + "/1/counters/symbol_error", "0\n").file(ports_ + "/2/counters/symbol_error", "70\n");
  EXPECT_EQ(read(1).fabric_errors, 0U);
  EXPECT_EQ(read(2).fabric_errors, 70U);
  EXPECT_EQ(read(std::nullopt).fabric_errors, 70U);
  EXPECT_EQ(counter_source_of({.rdma = host::RdmaFacts{.port = 2}}).rdma_port, 2U);
}

TEST_F(Usage, EachDriversAckTimeoutsAreCountedApart) {
  EXPECT_EQ(read().ack_timeouts, std::nullopt);
  for (const std::string name :
       {"local_ack_timeout_err", "roce_adp_retrans_to", "sq_num_to", "to_retransmits", "completer_retry_err"}) {
    host_.file(ports_ + "/1/hw_counters/" + name, "5\n");
    const HostUsage before = read();
    host_.file(ports_ + "/1/hw_counters/" + name, "7\n");
    EXPECT_EQ(read().since(before).ack_timeouts, 2U) << name;
  }
}

TEST_F(Usage, ACounterThatIsStuckProvesNoCleanRun) {
  host_.file(ports_ + "/1/counters/link_error_recovery", "254\n").file(ports_ + "/1/counters/symbol_error", "255\n");
  EXPECT_EQ(read().since(read()).fabric_errors, 0U);
  host_.file(ports_ + "/1/counters/link_error_recovery", "255\n");
  const HostUsage before = read();
  EXPECT_EQ(read().since(before).fabric_errors, std::nullopt);
  host_.file(ports_ + "/1/counters/symbol_error", "258\n");
  EXPECT_EQ(read().since(before).fabric_errors, 3U);
}

TEST_F(Usage, EachDriversLossAndCongestionAreCounted) {
  const auto rise_of = [&](const std::string& file) {
    host_.remove("/sys/class/infiniband").file(file, "5\n");
    const HostUsage before = read();
    host_.file(file, "7\n");
    return decode<HostUsage>(encode(read())).since(decode<HostUsage>(encode(before)));
  };
  for (const std::string name : {"out_of_sequence", "sq_num_oos", "seq_err_naks_rcvd", "tcpRetransSegs"}) {
    EXPECT_EQ(rise_of(ports_ + "/1/hw_counters/" + name).fabric_errors, 2U) << name;
  }
  const HostUsage chelsio = rise_of(ports_ + "/../hw_counters/ip4RetransSegs");
  EXPECT_TRUE(chelsio.has_driver_counters);
  EXPECT_EQ(describe_counts(chelsio.fabric), "ip4RetransSegs 2 on mlx4_0");
  for (const std::string name : {"np_cnp_sent", "rx_ecn_marked_pkts", "cnpHandled"}) {
    const HostUsage rise = rise_of(ports_ + "/1/hw_counters/" + name);
    EXPECT_THAT((std::array{rise.congestion_signals, rise.fabric_errors}), ElementsAre(2U, std::nullopt)) << name;
  }
}

TEST_F(Usage, PausesAreCountedOnEachCardBeneathABond) {
  EXPECT_EQ(read().pauses_received, std::nullopt);
  host_.link("/sys/class/net/ib0/lower_p0", "../p0").link("/sys/class/net/ib0/lower_p1", "../p1");
  const auto with = [&](const std::string& count) {
    host_.file("/nfsordma/ethtool-p0",
               replace_all("rx_pause_ctrl_phy N\nrx_prio3_pause N\ntx_pause_ctrl_phy 0\n", "N", count));
    host_.file("/nfsordma/ethtool-p1", replace_all("rx_pfc_ena_frames_pri3 N\n", "N", count));
    return read();
  };
  const HostUsage before = with("10");
  const HostUsage rise = with("14").since(before);
  EXPECT_THAT((std::array{rise.pauses_received, rise.pauses_sent}), ElementsAre(8U, 0U));
  EXPECT_EQ(describe_counts(rise.fabric),
            "rx_pause_ctrl_phy 4, rx_prio3_pause 4 on p0; rx_pfc_ena_frames_pri3 4 on p1");
}

TEST_F(Usage, AWrapIsARiseAndAResetHidesNone) {
  const std::string counters = ports_ + "/1/hw_counters/";
  host_.file(counters + "packet_seq_err", "4294967290").file(counters + "out_of_sequence", "9");
  const HostUsage before = read();
  host_.file(counters + "packet_seq_err", "4");
  EXPECT_EQ(read().since(before).fabric_errors, 10U);
  host_.file(counters + "out_of_sequence", "0");
  EXPECT_EQ(read().since(before).fabric_errors, std::nullopt);
}

TEST_F(Usage, ACounterThatWasResetHasNoRise) {
  const HostUsage rise =
      HostUsage{.disk_read = 30, .fabric_errors = 1}.since({.disk_read = 10, .fabric_errors = 9}, 0.5);
  EXPECT_EQ(rise.disk_read, 10U);
  EXPECT_EQ(rise.fabric_errors, std::nullopt);
}

TEST_F(Usage, AbsentAndZeroStayApartBetweenHosts) {
  const auto received = decode<HostUsage>(from_peer(to_peer(encode(HostUsage{.link_drops = 0}))));
  EXPECT_EQ(received.fabric_errors, std::nullopt);
  EXPECT_EQ(received.link_drops, 0U);
  EXPECT_TRUE(from_peer(to_peer(Json())).is_null());
}

}  // namespace
}  // namespace nfsordma::counters
