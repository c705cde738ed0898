#include <random>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "config/exports.h"
#include "config/mount_requests.h"
#include "config/nfs_conf.h"
#include "support/fake_host.h"

namespace nfsordma::config {
namespace {

TEST(NfsConf, EachSampleGivesItsListener) {
  const std::vector<std::string> expected{"20049", "",        "20049", "nfsrdma", "",        "20050",   "",
                                          "",      "nfsrdma", "20010", "20051",   "nfsrdma", "nfsrdma", "nfsrdma"};
  std::vector<std::string> services;
  for (const std::string& sample : list_directory(fixture_path("nfs.conf"))) {
    FakeHost host;
    const host::Tree tree = host.copy("nfs.conf/" + sample, "/etc").file("/etc/services", "nfsrdma 20049/tcp\n").tree();
    const ConfiguredListener listener = configured_listener(read_nfs_conf(tree), tree);
    EXPECT_EQ(listener.port.has_value(), !listener.service.empty()) << sample;
    services.push_back(listener.service);
  }
  EXPECT_EQ(services, expected);
}

TEST(NfsConf, AnIncludeThatNeverEndsIsCutOff) {
  FakeHost host;
  const NfsConf conf =
      read_nfs_conf(host.file("/etc/nfs.conf", "[nfsd]\ninclude=nfs.conf\ninclude=nfs.conf\nrdma=y\n").tree());
  EXPECT_TRUE(conf.find("nfsd", "rdma").value().is_true());
  EXPECT_THAT(conf.ignored.at(0).problem, HasSubstr("circle"));
}

ExportFiles exports_sample(const std::string& name) {
  ExportFiles files;
  files.parse(name, read_file(fixture_path("exports/" + name + ".exports")));
  return files;
}

TEST(ExportFiles, TheOddSampleReadsAsExportfsReadsIt) {
  const ExportFiles files = exports_sample("odd");
  std::vector<std::string> readings;
  for (const Export& each : files.exports) {
    readings.push_back(fmt::format("{}|{}|{}{}", each.path, each.client, each.options.has("rw") ? "rw" : "ro",
                                   each.options.has("async") ? ",async" : ""));
  }
  EXPECT_THAT(readings,
              ElementsAre("/srv/a|192.0.2.0/24|rw", "/srv/a|198.51.100.7|ro", "/srv/b|192.0.2.0/255.255.255.0|rw,async",
                          "/srv/c|192.0.2.20|ro", "/srv/c|*|rw", "/srv/d|192.0.2.21|rw,async",
                          "/srv/d|192.0.2.22|ro,async", "/srv/e e|192.0.2.0/24|rw", "/srv/f f|2001:db8:10::/64|rw",
                          "/srv/g|192.0.2.0/24|ro", "/srv/g|192.0.2.23|rw", "/srv/h|*|ro",
                          "/srv/i|192.0.2.0/24|ro,async", "/srv/j|*|ro", "/srv/k|192.0.2.0/24|rw"));
  EXPECT_TRUE(find_export(files.exports, "/srv/h", "*")->options.has("rw", "krb5p"));
  ASSERT_EQ(files.remarks.size(), 2U);
  EXPECT_EQ(files.remarks[0].remark.line.number, 4U);
  EXPECT_EQ(files.remarks[0].corrected, "/srv/c 192.0.2.20(rw,no_subtree_check)");
  EXPECT_THAT(files.remarks[1].remark.problem, HasSubstr("repeats odd:13"));
}

TEST(ExportFiles, OneTypoLosesTheRestOfTheFile) {
  EXPECT_EQ(exports_sample("bad-rdma-keyword").exports.size(), 1U);
  EXPECT_EQ(exports_sample("bad-rdma-keyword").remarks.at(0).corrected, "/srv/b 192.0.2.0/24(rw,no_subtree_check)");
  EXPECT_THAT(exports_sample("bad-space-in-options").exports, IsEmpty());
  EXPECT_THAT(exports_sample("zfs-style").remarks, IsEmpty());
}

TEST(ExportFiles, AnEscapedPathIsAlwaysOneExport) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 300; ++round) {
    std::string path = "/x";
    for (unsigned length = 0; length < 8; ++length) {
      path += std::string_view(" \t\n\r\"'#\\(),*-01\xc3\xa9")[random() % 17];
    }
    ExportFiles files;
    files.parse("f", escape_export_path(path) + " 192.0.2.1(rw)\n");
    ASSERT_EQ(files.exports.size(), 1U) << printable(path);
    EXPECT_EQ(files.exports[0].path, path);
  }
}

TEST(ExportFiles, KnowsWhomAClientCovers) {
  for (const char* client : {"*", "192.0.2.0/25", "192.0.0.0/16", "192.0.2.0/255.255.255.0"}) {
    EXPECT_EQ(covers(client, "192.0.2.0/25"), true) << client;
  }
  for (const char* client : {"192.0.2.0/26", "192.0.2.128/25", "192.0.2.1", "::/0"}) {
    EXPECT_EQ(covers(client, "192.0.2.0/25"), false) << client;
  }
  EXPECT_EQ(covers("*.example.org", "192.0.2.1"), std::nullopt);
}

TEST(ExportFiles, AnFsidIsStableAndFree) {
  const std::string usual = Fsids(std::vector<Export>()).choose("/srv/export");
  EXPECT_EQ(usual, "862313083");  // Clients hold file handles with it.
  EXPECT_NE(Fsids(std::vector{Export{"/srv/b", "*", ExportOptions("fsid=" + usual)}}).choose("/srv/export"), usual);
  EXPECT_EQ(Fsids(std::vector{Export{"/srv/a", "192.0.2.9", ExportOptions("rw,fsid=5")}}).choose("/srv/a"), "5");
}

std::vector<std::string> requests_in(const FakeHost& host) {
  std::vector<std::string> found;
  for (const MountRequest& each : read_mount_requests(host.tree()).requests) {
    found.push_back(fmt::format("{} {} {}", each.path, each.protocol(), each.options.version().value_or("-")));
  }
  return found;
}

TEST(MountRequests, TheFstabSampleReadsAsMountReadsIt) {
  FakeHost host;
  EXPECT_THAT(requests_in(host.copy("mount/fstab", "/etc/fstab")),
              ElementsAre("/mnt/01 rdma 4.2", "/mnt/02 rdma -", "/mnt/03 rdma 3", "/mnt/04 tcp -", "/mnt/05 tcp 4.1",
                          "/mnt/06 rdma -", "/mnt/07 rdma -", "/mnt/0 8 rdma 4.1", "/mnt/09 rdma 3", "/mnt/10 rdma 3",
                          "/mnt/11 rdma -"));
  EXPECT_EQ(read_mount_requests(host.tree()).ignored.at(0).line.number, 12U);
}

TEST(MountRequests, NfsmountConfAndProxmoxAskToo) {
  FakeHost host;
  host.copy("mount/nfsmount.conf", "/etc/nfsmount.conf")
      .copy("mount/proxmox-storage.cfg", "/etc/pve/storage.cfg")
      .file("/etc/fstab",
            "nas.example.com:/a /mnt/a nfs defaults\nnas.example.com:/a /mnt/b nfs proto=tcp,vers=3\nother:/a /mnt/c "
            "nfs ro\n");
  EXPECT_THAT(requests_in(host),
              ElementsAre("/mnt/a rdma 4.2", "/mnt/b tcp 3", "/mnt/c tcp 4.2", "/mnt/pve/fast rdma 4.2"));
}

TEST(MountRequests, EveryExampleAsksForRdma) {
  FakeHost host;
  for (const std::string name : {"fstab", "auto.master", "auto.rdma", "storage.cfg"}) {
    host.file((name == "storage.cfg" ? "/etc/pve/" : "/etc/") + name,
              read_file(source_path("mounts/examples/" + name)));
  }
  EXPECT_THAT(requests_in(host),
              ElementsAre("/mnt/data rdma -", "/mnt/data6 rdma -", "/mnt/auto rdma -", "/mnt/pve/fast rdma 4.2"));
}

TEST(MountRequests, FstabIsReadAsFindmntReadsIt) {
  std::mt19937 random(2);
  const auto pick = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  std::string fstab;
  for (unsigned line = 0; line < 400; ++line) {
    const std::vector<std::vector<std::string>> fields{
        {"", "", " ", "\t", "#"},
        {"nas:/a", "[2001:db8::1]:/a", "nas:/a\\040b", "nas:/a b"},
        {" ", "\t", "  "},
        {fmt::format("/mnt/{}", line)},
        {"", "", "\\040x", "\\011"},
        {" nfs", "\tnfs4", " ext4"},
        {" rdma", " vers=3,proto=rdma", " ro, rdma", " context=\"a,b\",rdma"},
        {"", " 0", " 0 0", " 0 0 # note", " # note"},
        {"\n", "\n", "\r\n", " \n"}};
    for (const auto& choices : fields) {
      fstab += pick(choices);
    }
  }
  FakeHost host;
  host.file("/etc/fstab", fstab);
  // Debian 13's findmnt crashes once it has named a line that it cannot read. So it gets the file again, without that.
  Ran findmnt;
  auto lines = transformed(split(fstab, '\n'), [](std::string_view line) { return std::string(line); });
  for (unsigned tries = 0; tries < 400; ++tries) {
    const TemporaryDirectory directory;
    findmnt = run({"findmnt", "--json", "--tab-file", directory.write("fstab", join(lines, "\n")), "-t", "nfs,nfs4",
                   "-o", "SOURCE,TARGET,OPTIONS"});
    if (findmnt.status == 0) {
      break;
    }
    lines.at(std::stoul(findmnt.err.substr(findmnt.err.find("at line ") + 8)) - 1).clear();
  }
  const Json theirs = findmnt.json();
  Json ours = Json::array();
  for (const MountRequest& each : read_mount_requests(host.tree()).requests) {
    ours.push_back({{"source", each.source.text()}, {"target", each.path}, {"options", each.written.text()}});
  }
  EXPECT_GT(ours.size(), 80U);
  EXPECT_EQ(ours, theirs["filesystems"]);
}

}  // namespace
}  // namespace nfsordma::config
