#include <fmt/format.h>

#include "base/files.h"
#include "base/random.h"
#include "doctor/cases.h"

namespace nfsordma::doctor {
namespace {

TEST(Rules, AHealthyHostGetsNoComplaint) {
  FakeHost host;
  host.as_healthy();
  EXPECT_THAT(complaints(host), IsEmpty());
  EXPECT_GT(findings_of(host).size(), 20U);
}

TEST(Rules, WhatOnlyLooksWrongGetsNoComplaint) {
  const std::string cards = "/sys/bus/pci/devices/0000:3b:00.";
  const std::vector<Spoil> outliers{
      [](FakeHost& client) {
        client.file("/etc/exports", "").file("/var/lib/nfs/etab", "").file("/proc/fs/nfsd/portlist", "");
      },
      [&](FakeHost& host) {
        host.directory(cards + "0/infiniband/mlx5_bond_0")
            .file(cards + "1/vendor", "0x15b3\n")
            .file(cards + "1/class", "0x020000\n");
      },
      [](FakeHost& client) {
        client.file("/etc/exports", "").file("/var/lib/nfs/etab", "").file("/proc/fs/nfsd/portlist", "");
        client.file("/proc/9/comm", "ganesha.nfsd")
            .file("/etc/ganesha/ganesha.conf", "NFS_CORE_PARAM { Protocols = 4; }");
      },
      writing("/lib/modules/6.2.0/modules.dep", "updates/dkms/zfs.ko:\n"),
      writing("/etc/cron.d/watch", "* * * * * root grep -q rdma /proc/fs/nfsd/portlist >/dev/null\n"),
      exporting("/srv/a 192.0.2.0/24(rw,all_squash)\n")};
  for (const Spoil& change : outliers) {
    FakeHost host;
    host.as_healthy();
    change(host);
    EXPECT_THAT(complaints(host), IsEmpty());
  }
}

TEST(Rules, TheExportThatSetupMakesPassesAndIsToldTheLimitOfSecure) {
  FakeHost host;
  host.as_healthy()
      .file("/etc/exports", "/srv/a 192.0.2.0/24(rw,sync,root_squash,no_subtree_check)\n")
      .file("/var/lib/nfs/etab", "/srv/a\t192.0.2.0/24(rw,sync,secure,root_squash,secure_locks,sec=sys,rw,secure)\n");
  const auto secure = [&] {
    const auto all = findings_of(host);
    const Finding* found = first_of(all, [](const Finding& each) { return each.id == "export.secure"; });
    return found == nullptr ? "nothing" : name_of(found->status) + " " + found->summary;
  };
  EXPECT_THAT(complaints(host), IsEmpty());
  EXPECT_THAT(secure(), AllOf(testing::StartsWith("pass"), HasSubstr("`secure` has no effect over RDMA")));
  host.remove("/etc/exports");
  EXPECT_THAT(secure(), testing::StartsWith("unknown"));
}

TEST(Rules, NoFixWouldExportToEveryone) {
  for (const char* exports : {"/srv/a 192.0.2.21 (rw, no_root_squash)\n",
                              "/srv/a 192.0.2.21(rw, sync)\n/srv/b nas (rw)\n", "/srv/a nas \\\n  (rw)\n"}) {
    const Finding first = findings_of(FakeHost().file("/etc/exports", exports)).front();
    EXPECT_EQ(first.id, "export.syntax");
    EXPECT_THAT(first.commands, IsEmpty()) << exports;
  }
}

TEST(SavedTree, HoldsNoSecret) {
  FakeHost host;
  host.as_healthy();
  host.file("/etc/fstab", "//nas/x /mnt/x cifs password=hunter2 0 0 # was nfs\n")
      .file("/etc/systemd/system/mnt-x.mount", "[Mount]\nType=cifs\n")
      .file("/etc/systemd/system/mnt-x.mount.d/o.conf", "Options=user=bob,pass=hunter2\n")
      .file("/etc/auto.master", "/auto /etc/map\n/smb /etc/smb -password=a,,hunter2\n")
      .file("/etc/systemd/system/nfs-server.service.d/a.conf", "Environment=RPCNFSDARGS=64 VAULT_TOKEN=hunter2\n")
      .file("/etc/map", "s3 -secret_key=hunter2 \\\n")
      .file("/etc/cron.d/nfs", "@reboot root echo rdma 20049 >/proc/fs/nfsd/portlist || curl -u ops:hunter2\n")
      .file("/etc/exports", "  # hunter2\n")
      .file("/etc/nfs.conf", "# hunter2\n")
      .file("/proc/cmdline", "luks.key=hunter2\n")
      .file("/run/ganesha/ganesha.pid", "7")
      .file("/etc/ganesha/ganesha.conf", "RGW { secret = hunter2; } NFS_CORE_PARAM { Protocols = 4; key = hunter2; }")
      .with_mount("/var/lib/kubelet/pods/p/volumes/kubernetes.io~nfs/v", "vers=3,proto=rdma", rdma_xprt)
      .file("/var/lib/rancher/k3s/server/manifests/a.yaml",
            "kind: PersistentVolume\nspec:\n  mountOptions:\n  - sas=hunter2\n---\nkind: Secret\nmetadata: {token: "
            "hunter2}\nstringData:\n  name: hunter2\n");
  host.file("/etc/fstab", read_file(host.root() + "/etc/fstab") + "https://bob:hunter2@dav/ /mnt/y davfs defaults\n" +
                              "nas:/a /mnt/z nfs rdma,x-token=\"a,hunter2\" 0 0 # password: hunter2\n");
  const host::Tree tree = host.tree();
  diagnose(tree, {});
  EXPECT_THAT(compact_json(encode(tree.recording())), AllOf(HasSubstr("echo rdma 20049"), Not(HasSubstr("hunter2"))));
}

TEST(Rules, ALineWithASecretIsJudgedAndNoFixOverwritesIt) {
  FakeHost host;
  host.file("/etc/fstab", "nas:/user=a /mnt/a nfs rdma,tcp 0 0 # https://wiki.example/x\n")
      .file("/etc/auto.master", "/auto /etc/map # https://wiki.example/x\n")
      .file("/etc/map", "passwords -rdma,tcp nas:/b # the password is elsewhere\n");
  const auto all = complaints(host);
  EXPECT_THAT(all, ElementsAre(HasSubstr("nas:/user=a /mnt/a nfs proto=rdma 0 0"), HasSubstr("/auto/passwords")));
  EXPECT_THAT(all, Not(Contains(HasSubstr("sed -i"))));
}

TEST(Rules, AnOptionThatIsInForceIsNoError) {
  FakeHost host;
  exporting("/srv/a 192.0.2.0/24(rw,insecure,vendor_cache=7,xprtsec=none,anonuid=5)\n")(host.as_healthy());
  EXPECT_THAT(complaints(host.file("/etc/os-release", "ID=debian\nVERSION_ID=12\n")), IsEmpty());
}

TEST(Rules, EachSysfsSampleGivesItsReading) {
  const auto of_sample = [](const std::string& sample) { return complaints(FakeHost().with_sysfs(sample)); };
  EXPECT_THAT(of_sample("mlx4-vpi-no-sm"), AllOf(Contains(HasSubstr("fail port.subnet-manager: mlx4_0 port 1")),
                                                 Contains(HasSubstr("port 2 speaks only RoCE v1"))));
  EXPECT_THAT(of_sample("mlx5-ib"), IsEmpty());
  EXPECT_THAT(of_sample("mlx5-roce-vlan-hole-x4"),
              ElementsAre(HasSubstr("warn pcie.link: PCIe caps rocep1s0f0 port 1 near 28 Gb/s")));
  EXPECT_THAT(of_sample("mlx5-bond-no-ip"), ElementsAre(HasSubstr("fail gid.address")));
  EXPECT_THAT(of_sample("rxe"), IsEmpty());
}

TEST(Rules, ABondMustBeOneThatRoceCanFollow) {
  FakeHost host;
  host.with_sysfs("mlx5-bond-no-ip")
      .with_interface("bond0", "bond")
      .file("/sys/class/net/bond0/bonding/mode", "802.3ad 4\n");
  for (const std::string member : {"0", "1"}) {
    host.link("/sys/class/net/bond0/lower_p" + member, "../p" + member)
        .link("/sys/class/net/p" + member + "/device", "../0000:3b:00." + member);
  }
  EXPECT_THAT(complaints(host), Not(Contains(HasSubstr("port.bond"))));
  EXPECT_THAT(complaints(host.file("/sys/class/net/bond0/bonding/mode", "balance-rr 0\n")),
              Contains(HasSubstr("warn port.bond")));
}

TEST(Rules, EachNfsConfSampleIsJudgedWithItsLine) {
  const std::map<std::string, std::string> expected{{"02", "rdma-port without rdma=y"},
                                                    {"04", "port name nfsrdma"},
                                                    {"05", "/etc/nfs.conf:4, which is in the section [svcgssd]"},
                                                    {"07", "/etc/nfs.conf:2, which has no newline"},
                                                    {"08", "turns RDMA off"},
                                                    {"09", "port name nfsrdma"},
                                                    {"10", "99-headless.conf:1, which is in no section"},
                                                    {"12", "has a key that nothing reads"},
                                                    {"13", "port name nfsrdma"},
                                                    {"14", "port name nfsrdma"}};
  for (const std::string& sample : list_directory(fixture_path("nfs.conf"))) {
    const auto all = complaints(FakeHost().copy("nfs.conf/" + sample, "/etc").file("/etc/services", ""), Role::server);
    const auto found = expected.find(sample.substr(0, 2));
    EXPECT_THAT(all.empty() ? "nothing" : all.front(), HasSubstr(found == expected.end() ? "nothing" : found->second))
        << sample;
  }
}

TEST(Rules, TheFstabSampleFailsWhereMountWould) {
  std::vector<std::string> lines;
  for (const Finding& each : findings_of(FakeHost().copy("mount/fstab", "/etc/fstab"))) {
    if (each.status < Status::unknown && is_one_of(each.id, {"mount.options", "mount.ignored-line"})) {
      lines.push_back(name_of(each.status) + " " + each.evidence.at(0).source.substr(11));
    }
  }
  EXPECT_THAT(lines, ElementsAre("fail 12", "fail 4", "fail 5", "fail 6", "fail 9", "fail 10", "warn 3"));
}

TEST(Rules, EveryMountstatsSampleIsReadAndOnlyTheCapturedOneFails) {
  for (const std::string& sample : list_directory(fixture_path("mountstats"))) {
    FakeHost host;
    host.copy("mountstats/" + sample, "/proc/self/mountstats")
        .file("/etc/fstab", "192.0.2.1:/srv/x /mnt/b nfs rdma,noauto\n");
    const auto all = findings_of(host);
    const Finding* first = first_of(all, [](const Finding& each) { return each.id == "mount.transport"; });
    ASSERT_NE(first, nullptr) << sample;
    EXPECT_EQ(first->status, sample == "v42-asked-rdma-got-tcp.txt" ? Status::fail : Status::pass) << sample;
  }
}

TEST(Rules, WhatATreeLacksIsUnknown) {
  const Diagnosis diagnosis = diagnose(FakeHost().directory("/etc").tree(), {});
  EXPECT_GT(diagnosis.findings.size(), 25U);
  for (const Finding& each : diagnosis.findings) {
    EXPECT_EQ(each.status, Status::unknown) << each.id << ": " << each.summary;
  }
  EXPECT_EQ(diagnosis.exit_status(), Exit::cannot_test);
}

TEST(Rules, AFixKeepsAFilesTextAsText) {
  FakeHost host;
  const std::string path = "/srv/a&b|$(touch\\040x)'\\1";
  host.file("/etc/exports", "# note\n" + path + "\t192.0.2.1(rw,rdma)\n");
  const std::string fix = findings_of(host).front().commands.front();
  ASSERT_TRUE(
      succeeded(run({"sh", "-c", "cd " + host.root() + " && " + replace_all(fix, " /etc/exports", " etc/exports")})));
  EXPECT_EQ(read_file(host.root() + "/etc/exports"), "# note\n" + path + "\t192.0.2.1(rw)\n");
  EXPECT_THAT(list_directory(host.root()), ElementsAre("etc"));
}

TEST(Rules, AContainerWithAllThatItNeedsGetsNoComplaint) {
  FakeHost host;
  host.as_healthy().file("/run/.containerenv", "").file("/nfsordma/user-space.json", R"({"has_providers": true,
      "access": {"closed_device": "", "may_mount": true, "may_bind_reserved_ports": true}})");
  EXPECT_THAT(complaints(host), IsEmpty());
  host.file("/nfsordma/user-space.json", R"({"has_providers": true, "memlock_bytes": 65536})");
  EXPECT_THAT(complaints(host), ElementsAre(HasSubstr("container.memlock"))) << "and not device.user-space as well";
}

TEST(Rules, AContainerLeavesItsDevicesAndVolumesToItsHost) {
  FakeHost host;
  host.as_healthy();
  host.file("/run/.containerenv", "")
      .remove("/etc/network")
      .with_mount("/data", "vers=4.2,proto=tcp,port=20049", "\txprt:\ttcp 0 0 2 0 0 75 75 0 82 0 2 0 7\n");
  EXPECT_THAT(complaints(host), Contains(AllOf(HasSubstr("/data uses TCP"), HasSubstr("`nfsordma verify` there"))));
  EXPECT_THAT(complaints(host), Not(Contains(testing::AnyOf(HasSubstr("umount"), HasSubstr("boot.device")))));
}

TEST(Rules, EachIsInTheManual) {
  const std::string page = read_file(source_path("docs/rules.md"));
  for (const std::string& id : all_finding_ids()) {
    EXPECT_THAT(page, HasSubstr(fmt::format("| `{}` |", id)));
  }
}

TEST(SavedTree, GivesTheFindingsOfTheHostThatItCameFrom) {
  const TemporaryDirectory out;
  const Ran live = run_nfsordma({"doctor", "--save", out / "tree", "--json"});
  EXPECT_EQ(run_nfsordma({"doctor", "--root", out / "tree", "--json"}).json(), live.json());
  EXPECT_TRUE(refused(run_nfsordma({"doctor", "--save", out / "tree"}), 2, "not a new or empty directory"));
  EXPECT_TRUE(refused(run_nfsordma({"doctor", "--root", out / "none"}), 2, "no directory"));
}

TEST(SavedTree, OfAPartialTreeKnowsNoMoreThanThatTree) {
  std::uint64_t seed = 15;
  for (unsigned round = 0; round < 12; ++round) {
    FakeHost host;
    host.as_healthy();
    for (const char* path :
         {"/sys/module", "/sys/class/infiniband", "/sys/class/net", "/lib/modules", "/run", "/usr", "/proc/sys",
          "/proc/fs", "/proc/self", "/etc/systemd", "/etc/exports", "/var", "/nfsordma"}) {
      if (seed = scramble(seed); seed % 2 == 0) {
        host.remove(path);
      }
    }
    const TemporaryDirectory out;
    const host::Tree tree = host.tree();
    const Json findings = encode(diagnose(tree, {}).findings);
    host::save_tree(tree.recording(), out / "tree");
    EXPECT_EQ(encode(diagnose(host::Tree::in_directory(out / "tree"), {}).findings), findings) << round;
  }
}

TEST(Rules, AnIgnoredFindingStaysInSightAndDecidesNothing) {
  FakeHost host;
  host.as_healthy().file("/etc/fstab", "192.0.2.10:/srv/a /mnt/a nfs rdma\nnas:/b /mnt/b nfs rdma,port=2O049,noauto\n");
  EXPECT_EQ(run_nfsordma({"doctor", "--root", host.root(), "--ignore", "boot.mounts"}).status, 1);
  const Ran ran =
      run_nfsordma({"doctor", "--root", host.root(), "--ignore", "boot.mounts", "--ignore", "Mount.Options"});
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.out, AllOf(HasSubstr("No check failed"), HasSubstr("FAIL mount.options (ignored)"),
                             HasSubstr("WARN boot.mounts (ignored)"), HasSubstr("0 warnings"), HasSubstr("2 ignored")));
  const Json last = encode(diagnose(host.tree(), {.ignored = {"mount.options"}}).findings);
  EXPECT_THAT(last.dump(), testing::ContainsRegex(R"("id":"mount.options","status":"fail"[^}]*\}[^}]*"ignored":true)"));
}

TEST(Rules, ChecksThatWereAskedForAndNotMadeAreNoSuccess) {
  FakeHost host;
  host.as_healthy().with_probe();
  EXPECT_EQ(diagnose(host.tree(), {}).exit_status(), Exit::ok);
  host.with_probe([](survey::Probe& probe) { probe.listing = {"no answer"}; });
  EXPECT_THAT(diagnose(host.tree(), {}).not_made, ElementsAre("export.access"));
  EXPECT_EQ(diagnose(host.tree(), {}).exit_status(), Exit::cannot_test);
  host.file("/nfsordma/visit.json", R"({"why_no_server": "ssh timed out", "mount_answers": []})");
  EXPECT_EQ(diagnose(host.tree(), {}).exit_status(), Exit::cannot_test);
}

TEST(Rules, ABindMountInFstabOrInAUnitComesBack) {
  FakeHost host;
  host.as_healthy().with_mount("/srv/b", "vers=3,proto=rdma", rdma_xprt);
  EXPECT_THAT(complaints(host), ElementsAre(HasSubstr("Nothing mounts /srv/b")));
  const std::string fstab = read_file(host.root() + "/etc/fstab");
  for (const char* line : {"/mnt/a/b /srv/b/ none bind 0 0", "/mnt/a/b\t/srv/b\tnfs\tdefaults,rbind"}) {
    EXPECT_THAT(complaints(host.file("/etc/fstab", fstab + line)), IsEmpty()) << line;
  }
  host.file("/etc/fstab", fstab)
      .file("/etc/systemd/system/srv-b.mount", "[Mount]\nWhat=/mnt/a/b\nWhere=/srv/b\nType=none\nOptions=bind\n");
  EXPECT_THAT(complaints(host), ElementsAre(HasSubstr("Nothing mounts /srv/b")));
  host.link("/etc/systemd/system/remote-fs.target.wants/srv-b.mount", "../srv-b.mount");
  EXPECT_THAT(complaints(host), IsEmpty());
}

TEST(Rules, ACapturedMountIsOfferedAVersionThatIsFree) {
  FakeHost host;
  host.as_healthy()
      .with_mount("/mnt/first", "vers=4.2,proto=rdma", rdma_xprt)
      .with_mount("/mnt/b", "vers=4.2,proto=rdma", rdma_xprt);
  host.file("/etc/fstab", "192.0.2.10:/srv/a /mnt/b nfs proto=tcp\n");
  EXPECT_THAT(complaints(host), Contains(HasSubstr("-o proto=tcp,vers=4.1")));
  host.with_mount("/mnt/other", "vers=4.1,proto=rdma", rdma_xprt);
  EXPECT_THAT(complaints(host), Contains(HasSubstr("-o proto=tcp,vers=3")));
}

TEST(SavedTree, KeepsAnEnabledMountUnit) {
  FakeHost host;
  host.as_healthy();
  host.file("/etc/systemd/system/mnt-b.mount", "[Mount]\nWhat=nas:/b\nWhere=/mnt/b\nOptions=proto=rdma,port=2049\n")
      .link("/etc/systemd/system/remote-fs.target.wants/mnt-b.mount", "../mnt-b.mount");
  const TemporaryDirectory out;
  const host::Tree tree = host.tree();
  diagnose(tree, {});
  host::save_tree(tree.recording(), out / "tree");
  EXPECT_THAT(encode(diagnose(host::Tree::in_directory(out / "tree"), {}).findings).dump(), HasSubstr("mnt-b.mount:4"));
}

}  // namespace
}  // namespace nfsordma::doctor
