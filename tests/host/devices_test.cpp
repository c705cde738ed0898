#include <filesystem>

#include "base/files.h"
#include "host/nfs_server.h"
#include "host/rdma_devices.h"
#include "support/support.h"

namespace nfsordma::host {
namespace {

TEST(RdmaDevices, ReadsPastAHoleInTheGidTable) {
  const std::string sysfs = fixture_path("sysfs/mlx5-roce-vlan-hole-x4");
  const DevicePort found = rdma_port_of(read_rdma_devices(sysfs), "enp1s0f0np0.30", sysfs).value();
  EXPECT_EQ(found.device.name, "rocep1s0f0");
  EXPECT_EQ(found.port.state, "ACTIVE");
  ASSERT_EQ(found.port.gids.size(), 4U);
  EXPECT_EQ(found.port.gids.back().index, 5U);
  EXPECT_TRUE(found.port.gids.back().is_for(Address::look_up("198.51.100.20")));
  EXPECT_FALSE(found.port.gids.back().is_for(Address::look_up("198.51.100.2")));
  EXPECT_FALSE(rdma_port_of(read_rdma_devices(sysfs), "eth0", sysfs));
}

TEST(RdmaDevices, TellsTheDriverFromSysfsNotFromTheName) {
  const TemporaryFolder sysfs;
  sysfs.write("class/infiniband/mlx5_0/parent", "eth1\n");
  sysfs.write("class/infiniband/mlx5_1/node_desc", "Software iWARP stack\n");
  sysfs.write("class/infiniband/rxe0/device/vendor", "0x15b3\n");
  std::filesystem::create_symlink("../../bus/pci/drivers/mlx5_core", sysfs / "class/infiniband/rxe0/device/driver");
  EXPECT_EQ(read_rdma_driver("mlx5_0", sysfs.path()), "rxe");
  EXPECT_EQ(read_rdma_driver("mlx5_1", sysfs.path()), "siw");
  EXPECT_EQ(read_rdma_driver("rxe0", sysfs.path()), "mlx5_core");
}

TEST(RdmaDevices, FindsTheInfinibandPortUnderIpoib) {
  const TemporaryFolder sysfs;
  sysfs.write("class/net/ib0/address", "00:00:10:49:fe:80:00:00:00:00:00:00:02:00:5e:ff:fe:00:53:01\n");
  EXPECT_EQ(rdma_port_of(read_rdma_devices(fixture_path("sysfs/mlx5-ib")), "ib0", sysfs.path())->device.name,
            "ibp59s0f0");
}

TEST(NfsServer, ListsEachListenerOnce) {
  const auto sample = [](const std::string& name) {
    return parse_portlist(read_file(fixture_path("portlist/" + name)));
  };
  EXPECT_THAT(sample("dual-stack"), ElementsAre(Listener{"rdma", 20049}, Listener{"tcp", 2049}));
  EXPECT_THAT(sample("tcp-only"), ElementsAre(Listener{"tcp", 2049}));
  EXPECT_EQ(sample("ipv4-only-old").size(), 3U);
  EXPECT_THAT(sample("stopped"), IsEmpty());
}

TEST(NfsServer, ReadsEtab) {
  const auto exports = parse_etab("/srv/a\\040b\t2001:db8::/64(rw,fsid=7)\n");
  ASSERT_EQ(exports.size(), 1U);
  EXPECT_EQ(exports[0].path, "/srv/a b");
  EXPECT_EQ(exports[0].client, "2001:db8::/64");
  EXPECT_EQ(exports[0].options, "rw,fsid=7");
}

}  // namespace
}  // namespace nfsordma::host
