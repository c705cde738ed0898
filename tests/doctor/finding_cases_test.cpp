#include <filesystem>

#include "doctor/cases.h"
#include "verify/verification.h"

// Every finding id of doctor and verify has a case here that raises it, and one that does not.
namespace nfsordma::doctor {
namespace {

using enum Status;
using ProbeChange = std::function<void(survey::Probe&)>;

void unchanged(FakeHost& /*healthy*/) {}

std::vector<Finding> run_doctor(const FakeHost& host) { return findings_of(host); }

// On a directory that exists, since verify opens it.
std::vector<Finding> run_verify(const FakeHost& host) {
  return verify::verify({{resolve_path(host.root())}}, host.tree()).findings;
}

struct FindingCase {
  std::string id;
  Status status;
  std::string text;  // In the summary or the fix.
  Spoil raising;     // These two change a healthy host.
  Spoil sparing = unchanged;
  std::vector<Finding> (*command)(const FakeHost&) = run_doctor;
};

// For an id that needs a real mount: tests of tests/lab/doctor_test.cpp.
struct LabCase {
  std::string id;
  std::string raising;
  std::string sparing;
};

const std::string card = "/sys/bus/pci/devices/0000:3b:00.0";
const std::string vendor_index = "updates/dkms/ib_core.ko:\nkernel/net/rpcrdma.ko:\n";

Spoil in_container(const std::string& key = "/has_providers", const Json& value = true) {
  Json user = parse_json(R"({"access": {"closed_device": "", "may_mount": true, "may_bind_reserved_ports": true}})");
  user["has_providers"] = true;
  user[Json::json_pointer(key)] = value;
  return [text = compact_json(user)](FakeHost& host) {
    host.file("/run/.containerenv", "").file("/nfsordma/user-space.json", text);
  };
}

Spoil with_answer(mount::StatfsResult answer) {
  answer.path = "/mnt/a";
  return writing("/nfsordma/visit.json", compact_json({{"why_no_server", ""}, {"mount_answers", {encode(answer)}}}));
}

// The first of the two answers.
Spoil with_connections(const std::array<const char*, 2>& addresses, std::optional<bool> second_answers) {
  return with_answer({.calls = 1,
                      .replies = 1,
                      .connections = {{"rdma", addresses[0], 0, true}, {"rdma", addresses[1], 0, second_answers}}});
}

Spoil bound_by_nfsdctl(const std::string& addresses) {
  return [=](FakeHost& host) {
    host.file("/usr/lib/systemd/system/nfs-server.service", "ExecStart=/usr/sbin/nfsdctl autostart\n")
        .remove("/etc/nfs.conf.d")
        .file("/etc/nfs.conf", "[nfsd]\nrdma=y\nrdma-port=20049\nhost=" + addresses + "\n");
  };
}

Spoil with_gsi(bool has_failed, unsigned kernel_connections) {
  return writing("/nfsordma/queue-pairs-rxe0.json",
                 compact_json(encode(host::QueuePairs{2, kernel_connections, has_failed})));
}

Spoil with_card(const std::string& lanes) {
  return [=](FakeHost& host) {
    host.with_sysfs("mlx5-roce-vlan-hole-x4").file("/sys/class/infiniband/rocep1s0f0/device/current_link_width", lanes);
  };
}

Spoil with_bond(const std::string& mode) {
  return [=](FakeHost& host) {
    with_card("16")(host);
    host.with_interface("bond0", "bond")
        .file("/sys/class/net/bond0/bonding/mode", mode)
        .link("/sys/class/net/bond0/lower_enp1s0f0np0", "../enp1s0f0np0");
  };
}

void with_infiniband(FakeHost& host) {
  host.with_sysfs("mlx5-ib").file("/sys/class/infiniband/ibp59s0f0/ports/1/gids/0",
                                  "fe80:0000:0000:0000:0000:5eff:fe00:5302\n");
}

void with_ipoib(FakeHost& host) {
  with_infiniband(host);
  host.with_interface("ib0")
      .file("/sys/class/net/ib0/address", "00:00:10:49:fe:80:00:00:00:00:00:00:00:00:5e:ff:fe:00:53:02\n")
      .file("/sys/class/net/ib0/mode", "connected\n");
}

void with_roce_v1(FakeHost& host) {
  host.file(rxe_port + "/gid_attrs/types/0", "IB/RoCE v1\n").file(rxe_port + "/gid_attrs/types/1", "IB/RoCE v1\n");
}

void answering(survey::Probe& /*healthy*/) {}
void silent_over_rdma(survey::Probe& probe) { probe.rdma = {20049, {"no answer", ETIMEDOUT}}; }

Spoil probing(const ProbeChange& change) {
  return [=](FakeHost& host) { host.with_probe(change); };
}

// As with --ssh.
Spoil with_server(const Spoil& change, const ProbeChange& probe = answering) {
  return [=](FakeHost& host) {
    using std::filesystem::copy_options;
    FakeHost server;
    change(server.as_healthy());
    std::filesystem::copy(server.root(), host.root() + "/server",
                          copy_options::recursive | copy_options::copy_symlinks);
    host.with_probe(probe);
  };
}

void with_root_on_nfs(FakeHost& host) {
  host.file("/proc/self/mountinfo", "1 0 0:40 / / rw - nfs 192.0.2.10:/srv/a rw\n");
}

Spoil on_card(const Spoil& change = unchanged) {
  return [=](FakeHost& host) { change(host.with_connectx()); };
}

Spoil with_interrupts_on(const std::string& cpu, unsigned step) {
  return on_card([=](FakeHost& host) {
    for (unsigned index = 0; index < 8; ++index) {
      host.file(fmt::format("/proc/irq/{}/effective_affinity_list", 100 + 8 * index),
                std::to_string(std::stoul(cpu) + step * index));
    }
  });
}

// A configuration space whose second capability is PCI Express, on a card that could take 512 bytes.
Spoil with_device_control(char low, char high) {
  std::string config(256, '\0');
  config[0x34] = 0x40;
  config.replace(0x40, 2, "\x01\x60");
  config[0x60] = 0x10;
  config[0x64] = 2;
  config[0x68] = low;
  config[0x69] = high;
  return on_card([=](FakeHost& host) {
    host.file(card_function + "/config", config).file(card_function + "/current_link_width", "8");
  });
}

Spoil with_cpu(const std::map<std::string, std::string>& files) {
  return on_card([=](FakeHost& host) {
    for (const auto& [name, value] : files) {
      host.file(name.starts_with('/') ? name : "/sys/devices/system/cpu/cpu32/" + name, value);
    }
  });
}

Spoil on_infiniband(const std::string& rate) {
  return on_card(
      [=](FakeHost& host) { host.file(card_port + "/link_layer", "InfiniBand").file(card_port + "/rate", rate); });
}

Spoil on_iwarp(bool runs_mapper, const Spoil& change = unchanged) {
  return on_card([=](FakeHost& host) {
    change(host.file(card_device + "/node_type", "4: RNIC").file("/proc/77/comm", runs_mapper ? "iwpmd\n" : "sh\n"));
  });
}

Spoil with_read_ahead(const std::string& file, const std::string& content) {
  return [=](FakeHost& host) {
    host.file("/proc/self/mountinfo",
              "1 0 254:0 / / rw - ext4 /dev/vda rw\n2 1 0:40 / /mnt/a rw - nfs nas:/a rw,addr=192.0.2.10\n")
        .file("/sys/class/bdi/0:40/read_ahead_kb", "128\n")
        .file(file, content);
  };
}

Spoil made_by(const std::string& file, const std::string& content, const std::string& options = "rdma,nofail") {
  return [=](FakeHost& host) {
    host.remove("/etc/network")
        .link("/etc/systemd/system/multi-user.target.wants/rxe.service", "../rxe.service")
        .file(file, replace_all(content, "ADD", "rdma link add rxe0 type rxe netdev eth1"))
        .file("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs " + options + "\n");
  };
}

Spoil with_mounts(const std::string& lines, const Spoil& change = unchanged) {
  return [=](FakeHost& host) {
    change(host.file("/proc/self/mountinfo", "1 0 254:0 / / rw - ext4 /dev/vda rw\n" + lines));
  };
}

Spoil with_ganesha(const std::string& command_line) {
  return [=](FakeHost& host) {
    host.file("/proc/fs/nfsd/portlist", "").file("/proc/self/mountstats", "").file("/etc/fstab", "");
    host.file("/proc/9/comm", "ganesha.nfsd\n").file("/proc/9/cmdline", command_line);
    host.file("/etc/ganesha/ganesha.conf",
              "EXPORT { Protocols = nfsrdma; }\nnfs_core_param\n{\n  # Protocols = nfsrdma;\n  protocols = 4;\n}\n");
  };
}

const std::string drop_all =
    R"({"nftables": [{"chain": {"family": "inet", "table": "t", "name": "c", "type": "filter", "hook": "input", "policy": "drop"}}]})";

// Those on cards, and on hosts that are not the lab's.
std::vector<FindingCase> field_cases() {
  const std::string unit = "/etc/systemd/system/rxe.service";
  const std::string hung = "[7.1] bnxt_en 0000:3b:00.0 eth2: Firmware fatal reset event received\n";
  const std::string below = "2 1 9:0 / /srv/a/b rw - xfs /dev/md0 rw\n";
  const std::string deep = "cpuidle/state2/";
  const Spoil deep_sleep = with_cpu({{deep + "name", "C6"}, {deep + "latency", "170"}, {deep + "time", "9"}});
  return {
      {"module.log", fail, "the card at 0000:3b:00.0 has stopped", on_card(writing("/nfsordma/kernel-log", hung)),
       on_card(writing("/nfsordma/kernel-log", replace_all(hung, "00.0", "00.5")))},
      {"module.log", warn, "has recovered",
       on_card(writing("/nfsordma/kernel-log", hung + "[9.0] bnxt_en 0000:3b:00.0 eth2: Firmware reset completed\n"))},
      {"module.log", warn, "IOMMU has refused",
       on_card(writing("/nfsordma/kernel-log", "DMAR: [DMA Read] Request device [3b:00.0] fault\n")),
       on_card(writing("/nfsordma/kernel-log", "DMAR: [DMA Read] Request device [00:02.0] fault\n"))},
      {"module.log", warn, "has failed to answer",
       on_card(writing("/nfsordma/kernel-log",
                       "mlx5_core 0000:3b:00.0: timeout. Will cause a leak of a command resource\n")),
       on_card(writing("/nfsordma/kernel-log", "mlx5_core 0000:3b:00.0: firmware version: 22.39.1002\n"))},
      {"fabric.congested", pass, "pause frames", on_card(writing("/nfsordma/ethtool-eth1", "rx_pause_ctrl_phy 7\n")),
       on_card()},
      {"fabric.pfc", warn, "priority 0 on eth1", on_card([](FakeHost& host) {
         host.file(card_tos, "0")
             .file("/nfsordma/qos-eth1.json",
                   R"({"pfc": [3], "rules": [{"selector": 5, "protocol": 26, "priority": 3}]})");
       }),
       on_card()},
      {"export.mounted", fail, "mount /data",
       with_mounts("2 1 254:0 /data /srv/a rw - ext4 /dev/vda rw\n",
                   writing("/etc/fstab", "/dev/md0 /data xfs nofail\n/data /srv/a none bind\n")),
       with_mounts("2 1 0:9 / /srv/a rw - zfs tank rw\n", writing("/etc/fstab", "/dev/md0 /srv xfs nofail\n"))},
      {"export.mounted", fail, "zfs mount tank/a", writing("/etc/zfs/zfs-list.cache/tank", "tank/a\t/srv/a\ton\ton\n"),
       writing("/etc/zfs/zfs-list.cache/tank", "tank/a\t/srv/a\toff\ton\n")},
      {"export.mounted", warn, "/srv/a/b, in the export of /srv/a",
       [](FakeHost& host) {
         exporting("/srv/a *(insecure,crossmnt)\n")(host.file("/etc/fstab", "/dev/md0 /srv/a/b xfs\n"));
       },
       writing("/etc/fstab", "/dev/md0 /srv/a/b xfs\n")},
      {"export.below", warn, "/srv/a/b",
       with_mounts(below, exporting("/srv/a 192.0.2.0/24(insecure)\n/srv/a/b 10.0.0.0/8(insecure)\n")),
       with_mounts(below, exporting("/srv/a 192.0.2.0/24(insecure)\n/srv/a/b 192.0.2.7(insecure)\n"))},
      {"listener.rdma", fail, "neither nfsrdma", with_ganesha("ganesha.nfsd"),
       with_ganesha(std::string("ganesha.nfsd\0-f\0/var/g.conf", 27))},
      {"boot.device", warn, "Nothing makes", made_by("/usr/local/sbin/rxe-up", "ADD\n"),
       [=](FakeHost& host) {
         made_by("/usr/local/sbin/rxe-up", "ADD\n")(host.file(unit, "[Service]\nExecStart=/usr/local/sbin/rxe-up\n"));
       }},
      {"port.width", warn, "2 of its 4 lanes", on_infiniband("50 Gb/sec (2X EDR)"),
       on_infiniband("100 Gb/sec (2X HDR)")},
      {"port.width", warn, "at SDR", on_infiniband("10 Gb/sec (4X SDR)"), on_infiniband("56 Gb/sec (4X FDR)")},
      {"route.port-mapper", warn, "only on the server", on_iwarp(false, with_server(on_iwarp(true))),
       on_iwarp(true, with_server(on_iwarp(true)))},
      {"firewall.rules", fail, "udp dport 3935 accept", on_iwarp(true, writing("/nfsordma/nft-ruleset.json", drop_all)),
       on_iwarp(false, writing("/nfsordma/nft-ruleset.json", drop_all))},
      {"fabric.cable", warn, "cable", on_card(writing(card_port + "/counters/link_error_recovery", "255")),
       on_card(writing(card_port + "/counters/link_error_recovery", "3"))},
      {"fabric.errors", warn, "PFC", on_card(writing(card_port + "/hw_counters/seq_err_naks_rcvd", "4000")),
       on_card([](FakeHost& host) {
         host.file(card_port + "/hw_counters/seq_err_naks_rcvd", "4000")
             .file(card_port + "/hw_counters/rx_pkts", "900000000000");
       })},
      {"fabric.tos", pass, "ToS 106 (DSCP 26)", on_card(), on_infiniband("100 Gb/sec (4X EDR)")},
      {"fabric.pfc", warn, "setup client --tos 106", on_card(writing(card_tos, "0")), on_card()},
      {"fabric.ends", warn, "PFC on priority 3 on this host, and global pause on the server",
       on_card(with_server(on_card(
           writing("/nfsordma/qos-eth1.json", R"({"pause": {"rx": true, "tx": true}, "pfc": [], "rules": []})")))),
       on_card(with_server(on_card()))},
      {"fabric.ends", warn, "setup client --tos 96", on_card(with_server(on_card(writing(card_tos, "96")))),
       on_card(with_server(on_card(writing(card_tos, "0"))))},
      {"export.mounted", fail, "systemctl start srv.mount",
       [](FakeHost& host) {
         host.file("/etc/systemd/system/srv.mount", "[Mount]\nWhat=/dev/md0\nWhere=/srv\nType=xfs\n")
             .link("/etc/systemd/system/local-fs.target.wants/srv.mount", "../srv.mount");
       }},
      {"export.mounted", fail, "only while /srv/a is mounted", exporting("/srv/a 192.0.2.0/24(rw,insecure,mp)\n"),
       with_mounts("2 1 9:0 / /srv/a rw - xfs /dev/md0 rw\n", exporting("/srv/a 192.0.2.0/24(rw,insecure,mp)\n"))},
      {"export.below", warn, "empty directory at /srv/a/b,",
       with_mounts(below + "3 2 9:1 / /srv/a/b/c rw - xfs /dev/md1 rw\n"),
       with_mounts(below + "3 1 0:9 / /srv/a/.zfs/snapshot/x rw - zfs x rw\n",
                   exporting("/srv/a *(insecure)\n/srv/a/b/c *(insecure)\n"))},
      {"mount.read-ahead", warn, "nfsrahead is not installed",
       with_read_ahead("/etc/nfs.conf.d/a.conf", "[nfsrahead]\ndefault=4096\n"),
       with_read_ahead("/etc/nfs.conf.d/a.conf", "[nfsrahead]\nnfs=128\nnfs4=4096\n")},
      {"mount.read-ahead", warn, "echo 15380 > /sys/class/bdi/0:40/read_ahead_kb",
       with_read_ahead("/etc/udev/rules.d/9.rules", R"(SUBSYSTEM=="bdi", ATTR{read_ahead_kb}="15380")"),
       with_read_ahead("/etc/udev/rules.d/9.rules", R"(SUBSYSTEM=="block", ATTR{queue/read_ahead_kb}="15380")")},
      {"mount.resent", warn, "sent 9000 calls again",
       [](FakeHost& host) {
         host.with_mount("/mnt/a", "vers=3,proto=rdma", rdma_xprt + "READ: 1000000 1009000 0 0 0 0 0 0\n");
       },
       [](FakeHost& host) {
         host.with_mount("/mnt/a", "vers=3,proto=rdma", rdma_xprt + "READ: 900000000 900009000 0 0 0 0 0 0\n");
       }},
      {"mount.transport", fail, "Docker makes this mount",
       [](FakeHost& host) {
         host.with_mount("/var/lib/docker/volumes/v/_data", "vers=4.2,proto=tcp",
                         "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n")
             .file("/var/lib/docker/volumes/v/opts.json",
                   R"({"MountType": "nfs", "MountOpts": "addr=192.0.2.10,rdma"})");
       }},
      {"boot.order", warn, "Before=mnt-a.mount", made_by(unit, "[Unit]\nBefore=remote-fs.target\nExecStart=ADD\n"),
       made_by(unit, "[Service]\nExecStart=ADD\n", "rdma,nofail,x-systemd.requires=rxe.service")},
      {"boot.order", warn, "setup rxe eth1", made_by("/etc/rc.local", "ADD\n"),
       made_by("/etc/rc.local", "ADD && mount -a\n")},
      {"boot.order", warn, "/etc/cron.d/rxe", made_by("/etc/cron.d/rxe", "@reboot root ADD\n"),
       made_by("/etc/udev/rules.d/9.rules", "RUN+=\"ADD\"\n")},
      {"speed.interrupts", warn, "CPU 40 takes 8 of the 8", with_interrupts_on("40", 0), with_interrupts_on("40", 1)},
      {"speed.numa", warn, "a CPU from 32-63", with_interrupts_on("0", 1), on_card()},
      {"speed.iommu", warn, "iommu.strict=0", on_card(writing(card_function + "/iommu_group/type", "DMA\n")),
       on_card()},
      {"speed.payload", warn, "payload of 128 bytes and reads of 512", with_device_control(0x10, 0x29),
       with_device_control(0x30, 0x29)},
      {"speed.power", warn, "echo performance",
       with_cpu({{"cpufreq/scaling_governor", "powersave"}, {"cpufreq/scaling_driver", "acpi-cpufreq"}}),
       with_cpu({{"cpufreq/scaling_governor", "powersave"}, {"cpufreq/scaling_driver", "intel_pstate"}})},
      {"speed.power", pass, "sleeps in C6", deep_sleep,
       [=](FakeHost& host) { deep_sleep(host.file("/nfsordma/cpu-dma-latency", "1")); }},
  };
}

std::vector<FindingCase> lab_like_cases() {
  return {
      {"container.device", warn, "--device /dev/infiniband", in_container("/access/closed_device", "absent"),
       in_container()},
      {"container.network", warn, "--network host",
       [](FakeHost& host) { in_container()(host.remove("/sys/class/net/eth1").with_interface("eth0")); },
       in_container()},
      {"container.memlock", warn, "--cap-add IPC_LOCK", in_container("/memlock_bytes", 65536), in_container()},
      {"container.capability", warn, "--cap-add SYS_ADMIN", in_container("/access/may_mount", false), in_container()},
      {"module.rpcrdma", fail, "apt-get install --reinstall linux-image-6.1.0",
       writing("/lib/modules/6.1.0/modules.dep", "")},
      {"module.rpcrdma", fail, "dnf install kernel-modules-6.1.0",
       [](FakeHost& host) {
         host.file("/lib/modules/6.1.0/modules.dep", "")
             .file("/etc/os-release", "ID=\"rocky\"\nID_LIKE=\"rhel centos\"\n");
       }},
      {"module.rpcrdma", fail, "kernel's command line", writing("/proc/cmdline", "ro module_blacklist=a,rpcrdma\n")},
      {"module.vendor-stack", fail, "mlnx-nfsrdma-dkms", writing("/lib/modules/6.1.0/modules.dep", vendor_index)},
      {"module.vendor-stack", fail, "stub", writing("/sys/module/svcrdma/version", "2.0.1\n")},
      {"module.vendor-stack", fail, "does not fit",
       writing("/nfsordma/kernel-log", "rpcrdma: Unknown symbol ib_alloc_cq (err 0)\n")},
      {"module.next-kernel", warn, "6.2.0", writing("/lib/modules/6.2.0/modules.dep", vendor_index)},
      {"module.operator", warn, "UNLOAD_STORAGE_MODULES",
       [](FakeHost& host) { host.directory("/run/mellanox/drivers").file("/sys/module/rpcrdma/refcnt", "2\n"); }},
      {"module.gpudirect", warn, "not affected",
       writing("/nfsordma/kernel-log", "failing symbol_get of non-GPLONLY symbol rpcrdma_register_nvfs_dma_ops\n")},
      {"module.log", fail, "registration",
       writing("/nfsordma/kernel-log", "rpcrdma: 'frwr' mode is not supported by device x\n")},
      {"module.nfs-utils", warn, "apt-get install nfs-common", removing("/usr/sbin/mount.nfs")},
      {"device.present", fail, "setup rxe eth1", removing("/sys/class/infiniband/rxe0")},
      {"device.present", fail, "modprobe mlx5_ib",
       [](FakeHost& host) {
         host.remove("/sys/class/infiniband/rxe0")
             .file(card + "/vendor", "0x15b3\n")
             .file(card + "/class", "0x020000\n");
       }},
      {"device.namespace", warn, "host networking",
       [](FakeHost& host) { host.link("/proc/1/ns/net", "net:[1]").link("/proc/self/ns/net", "net:[2]"); }},
      {"device.user-space", warn, "ibverbs-providers",
       writing("/nfsordma/user-space.json", R"({"has_providers": false})")},
      {"pcie.link", warn, "near 28 Gb/s", with_card("4"), with_card("16")},
      {"port.subnet-manager", fail, "opensm",
       [](FakeHost& host) {
         host.file(rxe_port + "/link_layer", "InfiniBand\n").file(rxe_port + "/state", "2: INIT\n");
       },
       with_infiniband},
      {"port.bond", warn, "bond0", with_bond("balance-rr 0\n"), with_bond("active-backup 1\n")},
      {"port.ipoib", pass, "ib0 is IPoIB in connected mode at MTU 9000", with_ipoib, with_infiniband},
      {"gid.address", fail, "no GID for any IP address",
       [](FakeHost& host) { host.remove(rxe_port + "/gids/1").file("/nfsordma/addresses", ""); }},
      {"gid.ends", fail, "RoCE v2 and the server RoCE v1", with_server(with_roce_v1, silent_over_rdma),
       with_server(unchanged, silent_over_rdma)},
      {"gid.roce-version", warn, "only RoCE v1", with_roce_v1},
      {"port.state", fail, "cable", writing(rxe_port + "/state", "1: DOWN\n")},
      {"port.gsi", fail, "rdma link delete rxe0\nrdma link add rxe0 type rxe netdev eth1", with_gsi(true, 0),
       with_gsi(false, 0)},
      {"port.gsi", fail, "Reboot this host. Do not delete rxe0", with_gsi(true, 1), with_gsi(false, 1)},
      {"port.bridge", fail, "setup rxe vmbr0",
       [](FakeHost& host) { host.with_interface("vmbr0", "bridge").link("/sys/class/net/eth1/master", "../vmbr0"); }},
      {"gid.default", warn, "--link-local", writing("/nfsordma/addresses", "eth1 192.0.2.20/24\n")},
      {"route.device", fail, "Protocol error",
       writing("/nfsordma/routes.json",
               R"([{"host": "nas", "address": "198.51.100.1", "source": "198.51.100.2", "netdev": "eth0"}])")},
      {"route.subnets", warn, "arp_ignore",
       [](FakeHost& host) {
         host.file(rxe_port + "/gid_attrs/ndevs/1", "eth2\n")
             .file("/proc/sys/net/ipv4/conf/all/arp_ignore", "0\n")
             .file("/proc/sys/net/ipv4/conf/all/arp_filter", "0\n")
             .file("/nfsordma/addresses", "eth1 192.0.2.20/24\neth1 fe80::200:5eff:fe00:5301/64\neth2 192.0.2.20/24\n");
       }},
      {"firewall.rules", fail, "udp dport 4791 accept",
       writing(
           "/nfsordma/nft-ruleset.json",
           R"({"nftables": [{"chain": {"family": "inet", "table": "t", "name": "c", "type": "filter", "hook": "input", "policy": "drop"}}]})")},
      {"mtu.ends", warn, "MTU 9000 and the server 1500", with_server(writing("/sys/class/net/eth1/mtu", "1500\n")),
       with_server(unchanged)},
      {"mtu.path", fail, "ip link set eth1 mtu 1500", probing([](survey::Probe& probe) { probe.sweep = {1100, 1800}; }),
       probing(answering)},
      {"mtu.path", Status::unknown, "a NULL call of 64 KiB is refused",
       probing([](survey::Probe& probe) { probe.sweep = {3500, std::nullopt, 64_KiB}; }), probing(answering)},
      {"route.reachable", fail, "does not answer at all", probing([](survey::Probe& probe) {
         probe.listing = probe.tcp.attempt = probe.rdma.attempt = {"no answer", ETIMEDOUT};
       }),
       probing(silent_over_rdma)},
      {"firewall.dropped", fail, "UDP port 4791", probing(silent_over_rdma), probing(answering)},
      {"fabric.errors", warn, "PFC", writing(rxe_port + "/hw_counters/retry_exceeded_err", "4000\n")},
      {"listener.ignored-line", warn, "/etc/nfs.conf:4",
       writing("/etc/nfs.conf", "[nfsd]\nrdma=y\nrdma-port=20049\nrdma_port=1\n")},
      {"listener.block-size", pass, "at most 256 KiB", unchanged, removing("/proc/fs/nfsd/max_block_size")},
      {"listener.answers", fail, "nfsordma setup server",
       probing([](survey::Probe& probe) { probe.rdma.attempt = {"refused", ECONNREFUSED}; }), probing(answering)},
      {"listener.versions", warn, "vers=4.1", probing([](survey::Probe& probe) { probe.rdma.versions = {"4.1"}; }),
       probing(answering)},
      {"listener.tcp", warn, "rpc.mountd",
       probing([](survey::Probe& probe) { probe.listing = {"refused", ECONNREFUSED}; }), probing(answering)},
      {"listener.hook", warn, "/etc/cron.d/nfs:1",
       writing("/etc/cron.d/nfs", "@reboot root echo rdma 20049 >/proc/fs/nfsd/portlist\n")},
      {"listener.rdma", fail, "not on a reload", writing("/proc/fs/nfsd/portlist", "tcp 2049\n")},
      {"listener.rdma", warn, "Ganesha",
       [](FakeHost& host) { host.file("/proc/fs/nfsd/portlist", "").file("/run/ganesha/ganesha.pid", "1"); }},
      {"listener.config", warn, "nfsdctl",
       [](FakeHost& host) {
         host.file("/etc/nfs.conf", "[nfsd]\nrdma=20049\n")
             .file("/usr/lib/systemd/system/nfs-server.service",
                   "ExecStart=/bin/sh -c 'nfsdctl autostart || rpc.nfsd'\n");
       }},
      {"export.syntax", warn, "never edit the file that ZFS makes",
       [](FakeHost& host) { host.copy("exports/zfs-style.exports", "/etc/exports.d/zfs.exports"); }},
      {"export.folder", fail, "/srv/a does not exist",
       writing("/nfsordma/export-directories.json", R"([{"path": "/srv/a"}])")},
      {"export.fsid", fail, "both have fsid=1", exporting("/srv/a *(fsid=1,insecure)\n/srv/b *(fsid=1,insecure)\n")},
      {"export.fsid", fail,
       "requires fsid=", writing("/proc/self/mountinfo", "1 0 0:40 / /srv/a rw - fuse.mergerfs x rw\n")},
      {"export.access", fail, "--clients 192.0.2.20",
       probing([](survey::Probe& probe) { probe.exports[0].clients = {"10.0.0.0/8"}; }), probing(answering)},
      {"server.ssh", warn, "ssh timed out",
       writing("/nfsordma/visit.json", R"({"why_no_server": "ssh timed out", "mount_answers": []})"),
       with_server(unchanged)},
      {"export.active", warn, "exportfs -a", writing("/etc/exports", "/srv/a 192.0.2.0/24(ro,insecure)\n")},
      {"export.secure", warn, "can act as root", exporting("/srv/a 192.0.2.0/24(rw,no_root_squash)\n")},
      {"export.secure", warn, "can act as root", exporting("/srv/a 192.0.2.0/24(rw,anonuid=0)\n")},
      {"export.secure", warn, "open to everyone", exporting("/srv/a *(rw)\n")},
      {"export.secure", warn, "open to everyone", exporting("/srv/a 0.0.0.0/0(rw)\n")},
      {"export.secure", warn, "say `secure` explicitly", exporting("/srv/a 192.0.2.0/24(rw,secure)\n")},
      {"export.secure", warn, "say `secure` explicitly",
       [](FakeHost& host) {
         host.file("/etc/exports", "/srv/a -secure node1(rw)\n")
             .file("/var/lib/nfs/etab", "/srv/a node1.example.org(rw,secure)\n");
       }},
      {"mount.options", fail, "TLS", writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,xprtsec=tls\n")},
      {"mount.options", fail, "address family", writing("/etc/fstab", "[2001:db8::1]:/srv/a /mnt/a nfs proto=rdma\n")},
      {"mount.options", fail, "`port=2O049`", writing("/etc/fstab", "nas:/a /mnt/b nfs rdma,port=2O049\n")},
      {"mount.options", fail, "`tcp` wins",
       [](FakeHost& host) {
         host.file("/etc/auto.master", "/auto /etc/map\n").file("/etc/map", "a -rdma,tcp \\\n nas:/compass # new\n");
       }},
      {"mount.ignored-line", fail, "put 0 0 before it", writing("/etc/fstab", "nas:/a /mnt/a nfs rdma # fast, new\n")},
      {"mount.transport", fail, "-o proto=rdma,vers=4.2,ro,sec=krb5p",
       [](FakeHost& host) {
         host.with_mount("/mnt/b", "ro,vers=4.2,proto=tcp,sec=krb5p", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n")
             .file("/run/mount/utab",
                   "SRC=192.0.2.10:/compass TARGET=/mnt/b ROOT=/ ATTRS=proto=rdma,addr=192.0.2.10\n");
       }},
      {"export.syntax", fail, "no host and no network", writing("/etc/exports", "/srv/a 192.0.2.0/33(rw)\n")},
      {"boot.exports", warn, "exportfs -u '*:/srv/a'",
       writing("/var/lib/nfs/etab", "/srv/a 192.0.2.0/24(rw,insecure)\n/srv/a *(rw,insecure)\n")},
      {"mount.present", unknown, "is not an NFS mount", unchanged, with_root_on_nfs, run_verify},
      {"mount.rivals", warn, "whichever is mounted first",
       writing("/etc/fstab", "nas:/a /mnt/a nfs rdma,nofail\nnas:/b /mnt/b nfs vers=4.2\n")},
      {"mount.kerberos", fail, "rpc.gssd does not run",
       [](FakeHost& host) {
         host.file("/etc/fstab", "nas:/a /mnt/a nfs rdma,sec=krb5\n").file("/nfsordma/gssd.json", "false");
       },
       [](FakeHost& host) {
         host.file("/etc/fstab", "nas:/a /mnt/a nfs rdma,sec=krb5\n").file("/nfsordma/gssd.json", "true");
       }},
      {"mount.missing", warn, "mount /mnt/a", writing("/proc/self/mountstats", "")},
      {"mount.transport", warn, "/mnt/a/ref uses TCP",
       [](FakeHost& host) {
         host.with_mount("/mnt/a/ref", "vers=3,proto=tcp", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n");
       }},
      {"mount.answers", fail, "no longer knows",
       writing(
           "/nfsordma/visit.json",
           R"({"why_no_server": "", "mount_answers": [{"path": "/mnt/a", "errno": 116, "calls": 1, "replies": 1}]})")},
      {"mount.answers", fail, "no longer exported", with_answer({.code = EACCES, .replies = 1, .errors = 1}),
       with_answer({.code = EACCES, .replies = 1})},
      {"mount.answers", fail, "192.0.2.11 does not answer, 1 path of 2",
       with_connections({"192.0.2.10", "192.0.2.11"}, false), with_connections({"192.0.2.10", "192.0.2.11"}, true)},
      {"mount.answers", fail, "on 1 connection of 2", with_connections({"192.0.2.10", "192.0.2.10"}, false),
       with_connections({"192.0.2.10", "192.0.2.10"}, std::nullopt)},
      {"mount.answers", unknown, "sent none to 192.0.2.11",
       with_connections({"192.0.2.10", "192.0.2.11"}, std::nullopt),
       with_connections({"192.0.2.10", "192.0.2.10"}, std::nullopt)},
      {"mount.missing", warn, "still starting",
       [](FakeHost& host) {
         host.file("/proc/self/mountstats", "").file("/nfsordma/systemd-jobs", "81 mnt-a.mount start waiting\n");
       }},
      {"mount.nconnect", warn, "nconnect=4",
       writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,nconnect=4,nofail\n")},
      {"mount.size", warn, "--max-block-size",
       writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma,rsize=1048576,nofail\n")},
      {"mount.reconnects", warn, "5808 times",
       [](FakeHost& host) {
         host.with_mount("/mnt/a", "vers=3,proto=rdma", replace_all(rdma_xprt, "rdma 0 0 1", "rdma 0 0 5808"));
       }},
      {"boot.device", warn, "setup rxe eth1",
       writing("/etc/network/if-up.d/rdma", "rdma link add rxe1 type rxe netdev eth10\n")},
      {"boot.listener", warn, "gone after a restart", writing("/etc/nfs.conf", "")},
      {"boot.server", warn, "systemctl enable", removing("/etc/systemd/system/multi-user.target.wants")},
      {"boot.exports", warn, "in no file", writing("/etc/exports", "")},
      {"export.tls", fail, "demand TLS", exporting("/srv/a 192.0.2.0/24(rw,fsid=7,xprtsec=tls)\n"),
       exporting("/srv/a 192.0.2.0/24(rw,fsid=7,xprtsec=tls:none)\n")},
      {"listener.address", warn, "only to 198.51.100.1", bound_by_nfsdctl("198.51.100.1"),
       bound_by_nfsdctl("198.51.100.1, 192.0.2.20")},
      {"device.user-space", warn, "install rdma-core",
       writing("/nfsordma/user-space.json", R"({"has_providers": false, "has_libraries": false})")},
      {"boot.mounts", warn, "The boot waits", writing("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma\n")},
  };
}

std::vector<FindingCase> finding_cases() {
  std::vector<FindingCase> cases = lab_like_cases();
  append(cases, field_cases());
  return cases;
}

std::vector<LabCase> lab_cases() {
  return {{"boot.shutdown", "Doctor, SlowADeadServerAndAHungMountHoldUpNeitherCommand",
           "Doctor, SlowShowsWhatAnAdminAsksFirst"},
          {"mount.data", "Verify, SlowFindsWhereDataIsDamaged", "Verify, TellsWhatEachMountUsesAndTouchesNoOther"}};
}

// Those with the case's status or a worse one.
std::vector<std::string> findings_after(const Spoil& change, const FindingCase& each) {
  FakeHost host;
  change(host.as_healthy());
  std::vector<std::string> lines;
  for (const Finding& found : each.command(host)) {
    if (found.status <= each.status) {
      lines.push_back(line_of(found));
    }
  }
  return lines;
}

TEST(FindingCases, EachRaisesItsFindingAndAFaultComesFirst) {
  for (const FindingCase& each : finding_cases()) {
    auto lines = findings_after(each.raising, each);
    if (each.status != pass) {
      lines.resize(1);
    }
    EXPECT_THAT(lines, Contains(AllOf(testing::StartsWith(fmt::format("{} {}:", name_of(each.status), each.id)),
                                      HasSubstr(each.text))));
  }
}

TEST(FindingCases, EachHasACounterpartThatDoesNotRaiseIt) {
  for (const FindingCase& each : finding_cases()) {
    EXPECT_THAT(findings_after(each.sparing, each), Not(Contains(HasSubstr(" " + each.id + ":"))));
  }
}

TEST(FindingCases, EachLabCaseExists) {
  const std::string tests = read_file(source_path("tests/lab/doctor_test.cpp"));
  for (const LabCase& each : lab_cases()) {
    for (const std::string& text :
         {"TEST_F(" + each.raising + ")", "TEST_F(" + each.sparing + ")", '"' + each.id + '"'}) {
      EXPECT_TRUE(mentions(tests, {text})) << text;
    }
  }
}

TEST(FindingCases, EveryIdHasOne) {
  std::set<std::string> ids;
  for (const FindingCase& each : finding_cases()) {
    ids.insert(each.id);
  }
  for (const LabCase& each : lab_cases()) {
    ids.insert(each.id);
  }
  EXPECT_THAT(ids, testing::ContainerEq(all_finding_ids()));
}

}  // namespace
}  // namespace nfsordma::doctor
