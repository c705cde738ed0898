#include "support/fake_host.h"

#include <filesystem>
#include <fstream>

#include "base/files.h"

namespace nfsordma {

FakeHost& FakeHost::file(const std::string& path, const std::string& content) {
  make_directories(parent_of(root() + path));
  remove(path);
  // Not write_new_file, which waits for the disk: the tests make thousands of these.
  EXPECT_TRUE(std::ofstream(root() + path) << content << std::flush) << path;
  return *this;
}

FakeHost& FakeHost::directory(const std::string& path) {
  make_directories(root() + path);
  return *this;
}

FakeHost& FakeHost::link(const std::string& path, const std::string& target) {
  directory(parent_of(path));
  std::filesystem::create_symlink(target, root() + path);
  return *this;
}

FakeHost& FakeHost::copy(const std::string& fixture, const std::string& path) {
  using std::filesystem::copy_options;
  directory(parent_of(path));
  std::filesystem::copy(fixture_path(fixture), root() + path,
                        copy_options::recursive | copy_options::overwrite_existing);
  return *this;
}

FakeHost& FakeHost::remove(const std::string& path) {
  std::filesystem::remove_all(root() + path);
  return *this;
}

FakeHost& FakeHost::with_interface(const std::string& name, const std::string& kind) {
  const std::string path = "/sys/class/net/" + name;
  return file(path + "/address", "00:00:5e:00:53:01\n")
      .file(path + "/mtu", "9000\n")
      .file(path + "/operstate", "up\n")
      .file(path + "/uevent", kind.empty() ? "" : "DEVTYPE=" + kind + "\n")
      .file("/proc/sys/net/ipv6/conf/" + name + "/disable_ipv6", "0\n");
}

FakeHost& FakeHost::as_stock() {
  for (const char* program : {"sh", "exportfs", "mount.nfs", "nfsconf", "modprobe", "rdma", "ip"}) {
    file(std::string("/usr/sbin/") + program, "");
  }
  for (const char* empty :
       {"/etc/exports", "/etc/fstab", "/etc/services", "/var/lib/nfs/etab", "/proc/self/mountstats"}) {
    file(empty, "");
  }
  for (const char* name : {"/run/systemd/system", "/sys/module", "/sys/class/infiniband", "/etc/modules-load.d"}) {
    directory(name);
  }
  return file("/etc/os-release", "ID=debian\n")
      .file("/etc/nfs.conf", "[nfsd]\n# rdma=n\n")
      .link("/etc/systemd/system/multi-user.target.wants/nfs-server.service", "/lib/systemd/system/nfs-server.service")
      .file("/proc/sys/kernel/osrelease", "6.1.0\n")
      .file("/lib/modules/6.1.0/modules.dep", "kernel/net/rpcrdma.ko:\nkernel/ib/ib_core.ko:\nkernel/ib/rdma_rxe.ko:\n")
      .file("/proc/fs/nfsd/portlist", "tcp 2049\ntcp 2049\n")
      .file("/proc/fs/nfsd/max_block_size", "262144\n")
      .file("/proc/self/mountinfo", "1 0 254:0 / / rw - ext4 /dev/vda rw\n")
      .file("/nfsordma/addresses", "eth1 192.0.2.20/24\neth1 fe80::200:5eff:fe00:5301/64\n")
      .file("/nfsordma/nft-ruleset.json", R"({"nftables": []})")
      .file("/nfsordma/kernel-log", "")
      .file("/nfsordma/user-space.json", R"({"has_providers": true})")
      .with_interface("eth1");
}

FakeHost& FakeHost::as_healthy() {
  const std::string exported = "/srv/a 192.0.2.0/24(rw,insecure)\n";
  return as_stock()
      .with_sysfs("rxe")
      .file("/sys/class/infiniband/rxe0/parent", "eth1\n")
      .file(rxe_port + "/gid_attrs/ndevs/0", "eth1\n")
      .file(rxe_port + "/gid_attrs/ndevs/1", "eth1\n")
      .file("/nfsordma/tos-rxe0-1", "0")
      .file("/etc/network/if-up.d/rdma", "rdma link add rxe0 type rxe netdev eth1\n")
      .file("/etc/nfs.conf", "[nfsd]\nrdma=y\nrdma-port=20049\n")
      .copy("portlist/dual-stack", "/proc/fs/nfsd/portlist")
      .file("/etc/exports", exported)
      .file("/var/lib/nfs/etab", exported)
      .file("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs vers=3,proto=rdma,mountproto=tcp,nofail\n")
      .with_mount("/mnt/a", "rw,vers=3,rsize=262144,proto=rdma,port=20049,mountproto=tcp", rdma_xprt);
}

FakeHost& FakeHost::with_connectx() {
  remove("/etc/network");
  std::filesystem::rename(root() + "/sys/class/infiniband/rxe0", root() + card_device);
  for (const auto& [name, value] : {std::pair{"current_link_speed", "16.0 GT/s PCIe"},
                                    {"max_link_speed", "16.0 GT/s PCIe"},
                                    {"current_link_width", "16"},
                                    {"max_link_width", "16"},
                                    {"class", "0x020000"},
                                    {"numa_node", "1"},
                                    {"local_cpulist", "32-63"},
                                    {"iommu_group/type", "DMA-FQ"},
                                    {"infiniband/mlx5_0/node_type", "1: CA"}}) {
    file(card_function + "/" + name, value);
  }
  const std::string msi_irqs = card_function + "/msi_irqs/";
  for (unsigned cpu = 0; cpu < 64; cpu += 8) {
    const std::string interrupt = std::to_string(100 + cpu);
    file(msi_irqs + interrupt, "msix").file("/proc/irq/" + interrupt + "/effective_affinity_list", std::to_string(cpu));
  }
  return remove(card_device + "/parent")
      .remove(card_port + "/hw_counters")
      .link(card_device + "/device", card_function)
      .link(card_function + "/driver", "../../drivers/mlx5_core")
      .file(card_port + "/rate", "100 Gb/sec (4X EDR)")
      .file(card_port + "/hw_counters/packet_seq_err", "0")
      .file("/sys/devices/system/cpu/online", "0-63")
      .file("/sys/devices/system/node/online", "0-1")
      .file(card_tos, "106")
      .file("/nfsordma/qos-eth1.json", R"({"pause": {"rx": false, "tx": false}, "pfc": [3], "rules":
            [{"selector": 5, "protocol": 26, "priority": 3}, {"selector": 5, "protocol": 0, "priority": 0}]})");
}

FakeHost& FakeHost::with_probe(const std::function<void(survey::Probe&)>& change) {
  survey::Probe probe{.route = {"nas", "192.0.2.20", "192.0.2.20", "eth1"},
                      .path = "/srv/a",
                      .tcp = {2049, {}, {"3", "4.1"}},
                      .rdma = {20049, {}, {"3", "4.1"}},
                      .sweep = survey::SizeSweep{64_KiB},
                      .exports = {{"/srv/a", {"192.0.2.0/24"}}}};
  change(probe);
  return file("/nfsordma/visit.json",
              compact_json({{"probe", encode(probe)}, {"why_no_server", ""}, {"mount_answers", Json::array()}}));
}

FakeHost& FakeHost::with_mount(const std::string& path, const std::string& options, const std::string& more) {
  mountstats_ += "device 192.0.2.10:/srv/a mounted on " + path + " with fstype nfs statvers=1.1\n\topts:\t" + options +
                 "\n" + more;
  return file("/proc/self/mountstats", mountstats_);
}

}  // namespace nfsordma
