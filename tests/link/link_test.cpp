#include "host/placement.h"
#include "link/local_port.h"
#include "link/payload.h"
#include "support/fake_host.h"

namespace nfsordma::link {
namespace {

Address address(const std::string& text) { return Address::parse(text).value(); }

TEST(Payload, NamesTheFirstWrongByte) {
  PayloadChecker checker;
  for (const std::size_t size : {1U, 7U, 4099U}) {
    std::vector<std::byte> message(size);
    fill_payload(message, 5);
    EXPECT_EQ(error_of([&] { checker.check(message, 5); }), "no error");
    EXPECT_THAT(error_of([&] { checker.check(message, 6); }), HasSubstr("exit 1")) << "a stale message";
    message.back() ^= std::byte{4};
    EXPECT_THAT(error_of([&] { checker.check(message, 5); }),
                HasSubstr("byte " + std::to_string(size - 1) + " of message 5"));
  }
}

TEST(LinkTest, TcpSendsAsMuchAtATimeAsNfsDoes) {
  EXPECT_EQ(default_test(Op::tcp, Mode::bandwidth).size, 1_MiB);
  EXPECT_EQ(default_test(Op::tcp, Mode::latency).size, 2U);
  EXPECT_EQ(default_test(Op::write, Mode::bandwidth).size, 64_KiB);
}

TEST(LinkTest, TakesItsLimitsFromThePort) {
  const verbs::PortLimits roce{"rxe0", 1_KiB, 8_MiB, true};
  const auto refusal = [](Op op, std::uint64_t size, const verbs::PortLimits& limits) {
    return error_of([&] { require_within({.op = op, .size = size}, limits); });
  };
  EXPECT_EQ(refusal(Op::ud, 1_KiB, roce), "no error");
  EXPECT_THAT(refusal(Op::ud, 1_KiB + 1, roce), HasSubstr("at most 1 KiB"));
  EXPECT_THAT(refusal(Op::read, 9_MiB, roce), HasSubstr("at most 8 MiB"));
  EXPECT_EQ(refusal(Op::tcp, 9_MiB, roce), "no error");
  EXPECT_THAT(refusal(Op::ud, 1, {"siw0", 1_KiB, 8_MiB, false}), HasSubstr("has no datagrams"));
}

// Two nodes. The card has a VLAN at 198.51.100.20, with GIDs 4 and 5, and the route prefers another port.
class TwoSockets : public testing::Test {
 protected:
  TwoSockets() {
    host_.as_stock()
        .with_sysfs("mlx5-roce-vlan-hole-x4")
        .file("/nfsordma/addresses", "eth1 192.0.2.20/24\nenp1s0f0np0.30 198.51.100.20/24\n")
        .file("/sys/devices/system/node/online", "0-1\n")
        .file("/sys/devices/system/node/node1/cpulist", "4-7,12\n")
        .file(card_ + "/device/numa_node", "1\n");
  }

  std::string leaves_by(const LocalPort& local_port, const std::string& server = "198.51.100.1") const {
    std::string host;
    const std::string error = error_of(
        [&] { host = local_port.address_toward(address(server), address("192.0.2.20"), host_.tree()).host(); });
    return host.empty() ? error : host;
  }

  std::optional<host::NumaNode> node() const { return host::node_of_port(address("198.51.100.20"), host_.tree()); }

  const std::string card_ = "/sys/class/infiniband/rocep1s0f0";
  FakeHost host_;
};

TEST_F(TwoSockets, ADeviceOrAGidLeadsToItsAddress) {
  EXPECT_EQ(leaves_by({}), "192.0.2.20");
  EXPECT_EQ(leaves_by({.device = "rocep1s0f0"}), "198.51.100.20");
  EXPECT_EQ(leaves_by({.device = "rocep1s0f0", .gid_index = 5}), "198.51.100.20");
  EXPECT_THAT(leaves_by({.device = "rocep1s0f0", .port = 2}), HasSubstr("This host has: rocep1s0f0:1 (active)"));
  EXPECT_THAT(leaves_by({.device = "rocep1s0f0", .gid_index = 2}), HasSubstr("5 (198.51.100.20, RoCE v2)"));
  EXPECT_THAT(leaves_by({.device = "rocep1s0f0"}, "2001:db8::1"), HasSubstr("has no IPv6 address"));
  EXPECT_THAT(leaves_by({.gid_index = 5}), HasSubstr("needs --device"));
}

TEST(LocalPort, NoResultStandsUnderAnotherPortsName) {
  const DeviceUsed used{.name = "mlx5_0", .port = 1, .gid_index = 3};
  const auto refusal = [&](const LocalPort& local_port) { return error_of([&] { local_port.require_met_by(used); }); };
  EXPECT_EQ(refusal({.device = "mlx5_0", .port = 1, .gid_index = 3}), "no error");
  EXPECT_THAT(refusal({.device = "mlx5_1"}), HasSubstr("left by mlx5_0:1"));
  EXPECT_THAT(refusal({.device = "mlx5_0", .port = 2}), HasSubstr("left by mlx5_0:1"));
  EXPECT_THAT(refusal({.gid_index = 2}), HasSubstr("took GID 3"));
}

TEST_F(TwoSockets, ThreadsKeepToTheCardsNodeIfTheyFit) {
  const Cpus allowed{0, 1, 4, 5};
  EXPECT_THAT(host::place_threads(2, {}, node(), allowed).for_thread(1), ElementsAre(4, 5));
  EXPECT_EQ(host::place_threads(2, {}, node(), allowed).node_number(), 1U);
  EXPECT_THAT(host::place_threads(3, {}, node(), allowed).for_thread(0), IsEmpty());
  EXPECT_THAT(host::place_threads(3, {1, 0}, node(), allowed).for_thread(2), ElementsAre(1));
  host_.file(card_ + "/device/numa_node", "-1\n");
  EXPECT_FALSE(node());
}

TEST(CpuList, IsReadAsTheKernelWritesIt) {
  EXPECT_THAT(parse_cpu_list("8,0-2").value(), ElementsAre(8, 0, 1, 2));
  for (const char* text : {"", "1,", "3-1", "-1", "1-", "a", "0-99999999"}) {
    EXPECT_FALSE(parse_cpu_list(text)) << text;
  }
}

TEST(CpuList, PinsAThreadForAWhile) {
  const Cpus before = allowed_cpus();
  {
    const RunningOn pinned({before.back()});
    EXPECT_THAT(allowed_cpus(), ElementsAre(before.back()));
  }
  EXPECT_EQ(allowed_cpus(), before);
  EXPECT_THAT(error_of([] { require_allowed({8000}); }), HasSubstr("CPU 8000"));
}

}  // namespace
}  // namespace nfsordma::link
