#include <map>

#include <fmt/format.h>

#include "base/text.h"
#include "lab/lab.h"

// Each fault strikes while every command is at work on one export, which holds an admin's files too.
namespace nfsordma::lab {
namespace {

constexpr int terminated = 143;
constexpr int any_failure = -1;     // It depends on the step that the fault meets.
constexpr int either_failure = -2;  // The same, but it always ends by itself.

// docs/faults.md promises --timeout and a minute.
constexpr int deadline_seconds = 70;
// `verify` lays out files again and again, and so may be waiting out a grace period too.
constexpr int grace_seconds = 90;

struct Subject {
  std::string name;
  std::string command;
  std::string is_at_work;  // In what it has printed.
};

std::vector<Subject> subjects(const std::string& path, const std::string& time) {
  const std::string target = "192.0.2.1:" + path;
  const std::string io = fmt::format(
      "nfsordma io {} --rw randwrite --bs 16k --depth 1 --size 1m --timeout 10s --warmup 0 --time {} ", target, time);
  return {
      {"compare",
       "nfsordma compare " + target +
           " --ssh server --mount proto=rdma --client kernel --workload randwrite-16k --rate 256k --size 1m --time 2s "
           "--rounds 1000 --timeout 10s --out out",
       "^.2/"},
      {"kernel", io + "--proto rdma --vers 3", "^running"},
      {"native", io + "--proto rdma --client native", "^running"},
      {"libnfs", io + "--client libnfs", "^running"},
      {"link", "nfsordma link 192.0.2.1 --ssh server --op write --size 16k --depth 1 --time " + time, "^RDMA Write"},
      {"fio",
       fmt::format("fio --name=job --ioengine=external:$(nfsordma engine-path) --nfs_url='nfs://192.0.2.1{}?timeo=100' "
                   "--nfs_proto=rdma --filename=of-fio --rw=randwrite --bs=16k --size=1m --rate=256k --time_based "
                   "--runtime={} --eta=always --eta-newline=1",
                   path, time),
       "IOPS]"},
      {"verify",
       "sh -c 'for try in $(seq 100); do nfsordma verify /mnt/host --data --timeout 10s || exit; sleep 3; done'",
       "^writing"},
  };
}

// `terminated` for one that goes on, and is stopped once it has said so.
struct Ending {
  int status = terminated;
  std::string says;  // An extended regular expression.
};

struct Blow {
  std::string name;
  std::function<void()> strike;
  std::function<void()> cure;
  std::map<std::string, Ending> endings;  // Of those that it touches.
  std::string time = "10m";
  std::string path = "/srv/export";
};

std::ostream& operator<<(std::ostream& stream, const Blow& blow) { return stream << blow.name; }

std::function<void()> at_server(const std::string& command) {
  return [command] { server(command); };
}
std::function<void()> at_client(const std::string& command) {
  return [command] { client(command); };
}
std::function<void()> at_lab(const std::string& arguments) {
  return [arguments] { lab_script(arguments); };
}

std::map<std::string, Ending> all_on_nfs(int status, const std::string& says, std::map<std::string, Ending> others) {
  others.try_emplace("compare", Ending{1, "void: .*(" + says + ")"});
  others.try_emplace("fio", Ending{1, says});
  for (const char* name : {"kernel", "native", "libnfs", "verify"}) {
    others.try_emplace(name, Ending{status, says});
  }
  return others;
}

std::vector<Blow> all_blows() {
  const std::string export_it = "exportfs -i -o no_subtree_check,fsid=$(cat /tmp/fsid),";
  const std::string lost = "connection to|did not answer|completed in";
  const Ending untouched;
  return {
      {"SlowExportWithdrawn", at_server("exportfs -u 192.0.2.0/24:/srv/export"),
       at_server(export_it + "rw 192.0.2.0/24:/srv/export"),
       all_on_nfs(1, "withdrawn|exports nothing|Permission denied|does not export",
                  {{"verify", {any_failure, "withdrawn|no longer knows|Permission denied"}}})},
      {"SlowExportMadeReadOnly", at_server(export_it + "ro 192.0.2.0/24:/srv/export"),
       at_server(export_it + "rw 192.0.2.0/24:/srv/export"),
       all_on_nfs(1, "Read-only file system", {{"verify", {any_failure, "Read-only file system"}}})},
      {"SlowExportFull",
       at_server("cd /srv/export; cat /dev/zero >filler; for file in of-fio $(find nfsordma-scratch-* -user nobody "
                 "-type f); do "
                 "fallocate -pl 1m $file; cat /dev/zero >>filler; done; true"),
       at_server("rm /srv/export/filler"),
       all_on_nfs(either_failure, "No space left|system is full",
                  {{"verify", {any_failure, "No space left|system is full|too little space|zeros"}}})},
      {"SlowStaleHandle", at_server("cd /srv/export; rm of-fio; find nfsordma-scratch-* -user nobody -type f -delete"),
       [] {},
       all_on_nfs(1, "file was removed|No such file",
                  {{"native", untouched}, {"verify", {any_failure, "file was removed|No such file"}}})},
      {"SlowNfsdRestarted", at_server("rpc.nfsd 0; sleep 2; rpc.nfsd --rdma=20049 --lease-time 10 --grace-time 10 8"),
       [] {},
       all_on_nfs(1, lost,
                  {{"kernel", {1, "connection was lost|afterwards"}},
                   {"compare", {any_failure, ""}},  // It may fall between two trials.
                   {"link", {0, "RDMA Write"}},
                   {"verify", {any_failure, ""}}}),
       "3m"},
      {"SlowServerReset", at_lab("crash server"), [] {},
       all_on_nfs(1, "afterwards",
                  {{"fio", {1, lost}}, {"link", {3, lost}}, {"verify", {1, "afterwards|does not answer"}}}),
       "10m", "/srv/disk"},
      {"SlowLinkDown", at_lab("net ip link set server-eth1 down"), at_lab("net ip link set server-eth1 up"),
       all_on_nfs(1, "afterwards",
                  {{"fio", {1, lost}}, {"link", {3, lost}}, {"verify", {1, "afterwards|does not answer"}}})},
      {"SlowDeviceDeleted", at_client("rdma link delete rxe0 >/dev/null 2>&1 &"),
       at_client("nfsordma setup rxe eth1 --temporary"),
       all_on_nfs(1, "(no|an) RDMA device",
                  {{"libnfs", untouched},
                   {"fio", {1, lost}},
                   {"link", {3, lost}},
                   {"verify", {1, "no RDMA device|does not answer"}}})},
      // A port narrows only what leaves the bridge by it, and the load is of writes. Unlike a wire, it passes TCP's
      // unsegmented packets at any size.
      {"SlowNarrowHop",
       [] {
         client("ip link set eth1 gso_max_segs 1");
         lab_script("net ip link set server-eth1 mtu 1500");
       },
       at_lab("net ip link set server-eth1 mtu 9000"),
       all_on_nfs(1, "MTU", {{"libnfs", {1, lost}}, {"fio", {1, lost}}, {"link", {3, "MTU"}}})},
      {"SlowLossAndDelay",
       at_server("tc qdisc change dev eth1 root netem loss 2% delay 80ms"),
       [] {},
       {{"kernel", {0, "lost or repeated packets"}},
        {"native", {0, "lost or repeated packets"}},
        {"link", {0, "lost or repeated packets"}},
        {"libnfs", {0, "Proved"}},
        {"fio", {0, "err= 0"}}},
       "3m"},
      {"SlowSshDropped",
       at_client("ip route add blackhole 198.51.100.1/32"),
       // The server may never hear that ssh has closed, and then its agent waits for five minutes.
       at_client("ip route del blackhole 198.51.100.1/32; "
                 "ssh server timeout 300 pidwait -x nfsordma; true"),
       {{"link", {3, "did not answer"}}, {"compare", {terminated, "stopped answering"}}}},
      {"SlowAgentKilled",
       at_server("kill -KILL $(pgrep -fx 'nfsordma agent')"),
       [] {},
       {{"link", {3, "ended unexpectedly|peer closed|connection was closed"}},
        {"compare", {terminated, "stopped answering"}}}},
  };
}

std::string in_work(const std::string& command) { return client("cd /root/work; " + command); }

std::string until(const std::string& condition, int seconds) {
  return fmt::format("timeout {} sh -c {}; ", seconds, shell_word("until " + condition + "; do sleep 1; done"));
}

std::string has_said(const std::string& name, const std::string& pattern) {
  return shell_command({"grep", "-qsE", pattern, name + ".out"});
}

// Each is the leader of a process group, so that all of it can be stopped. `verify`, the last, would starve the others.
void start(const std::vector<Subject>& all) {
  std::string script;
  std::string waits;
  for (const auto& [name, command, is_at_work] : all) {
    script += name == "verify" ? std::exchange(waits, "") : "";
    script += fmt::format(
        "(setsid {1} >{0}.out 2>&1 & echo $! >{0}.pid; wait $!; echo $? $(date +%s) >{0}.ended) >/dev/null 2>&1 "
        "</dev/null & ",
        name, command);
    waits += until("test -e " + name + ".ended || " + has_said(name, is_at_work), 150);
  }
  in_work(script + waits + "for early in $(ls | sed -n s/.ended$//p); do tail -n 20 $early.out; exit 1; done");
}

class MidRun : public ReadyLab {
 protected:
  void run_through(const Blow& blow, const std::vector<Subject>& all);

 private:
  static void expect_ending(const std::string& name, const Ending& ending, bool ends_early) {
    const std::string ended = fmt::format("test -s {}.ended", name);
    const bool goes_on = ending.status == terminated || ending.status == any_failure;
    const std::string stop = fmt::format("{} || kill -- -$(cat {}.pid); ", ended, name);
    const std::string output =
        in_work(until(goes_on ? ended + " || " + has_said(name, ending.says) : ended, 240) + stop + until(ended, 60) +
                fmt::format("read status time <{0}.ended; echo $status $((time - $(cat struck))); tr '\\r' '\\n' "
                            "<{0}.out | grep -v '^Jobs:' | tr -s '\\n ' ' '",
                            name));
    SCOPED_TRACE(name + ": " + output);
    const int status = std::stoi(output);
    RecordProperty(name, output);
    const bool has_failed = status == 1 || status == 3;
    EXPECT_TRUE(ending.status == any_failure      ? has_failed || status == terminated
                : ending.status == either_failure ? has_failed
                                                  : status == ending.status || (name == "fio" && goes_on));
    EXPECT_THAT(output, testing::ContainsRegex(ending.says.empty() ? "." : ending.says));
    if (!goes_on && ends_early) {
      EXPECT_LE(std::stoi(std::string(words(output).at(1))), deadline_seconds + (name == "verify" ? grace_seconds : 0));
    }
  }
};

void MidRun::run_through(const Blow& blow, const std::vector<Subject>& all) {
  const std::string fingerprint =
      "cd " + blow.path +
      "; rm -f of-fio; find . -mindepth 1 -printf '%p %y %m %U %T@ %l\\n' -type f -exec sha256sum {} + | sort";
  const std::string before = server("grep -oPm1 'fsid=\\K\\d+' /var/lib/nfs/etab >/tmp/fsid; cd " + blow.path +
                                    "; cp -r /etc/systemd work; mkdir nfsordma-scratch-000000000000; echo kept | tee "
                                    "data.0 >nfsordma-scratch-000000000000/data.0; "
                                    "chmod -R a+w .; sync; " +
                                    fingerprint);
  change_server("tc qdisc add dev eth1 root netem delay 50ms", "rm -rf /srv/export/*");  // Leaves the guests some CPU.
  start(all);
  in_work("date +%s >struck");
  blow.strike();

  for (const bool is_touched : {true, false}) {
    for (const Subject& subject : all) {
      if (blow.endings.contains(subject.name) == is_touched) {
        expect_ending(subject.name, is_touched ? blow.endings.at(subject.name) : Ending{}, blow.time == "10m");
      }
    }
  }

  blow.cure();
  on_server("tc qdisc del dev eth1 root");
  EXPECT_EQ(client(until("! pgrep -x nfsordma >/dev/null", 60) + "pgrep -ax nfsordma; nfsordma io 192.0.2.1:" +
                   blow.path + " --vers 3 --size 1m --time 100ms >/dev/null; ls -A /var/tmp | grep nfsordma; true"),
            "");
  EXPECT_EQ(server(fingerprint), before);
}

TEST_F(MidRun, AWithdrawnExportEndsIoAndTheNextRunCleansUp) {
  std::vector<Subject> all = subjects("/srv/export", "10m");
  std::erase_if(all, [](const Subject& each) { return !is_one_of(each.name, {"kernel", "native"}); });
  run_through(all_blows().front(), all);
}

class MidRunOfAll : public MidRun, public testing::WithParamInterface<Blow> {};

TEST_P(MidRunOfAll, EndsInTimeNamesTheCauseAndHarmsNoFile) {
  const Blow& blow = GetParam();
  if (blow.path != "/srv/export") {
    server(fmt::format("mkdir -m 777 {0}; nfsordma setup rxe eth1; nfsordma setup server {0} --clients 192.0.2.0/24",
                       blow.path));
  }
  change_client("mount -o proto=rdma,vers=4.1 192.0.2.1:" + blow.path + " /mnt/host", "umount /mnt/host");
  if (mentions(blow.name, {"Restarted", "Reset", "LinkDown", "Deleted", "Narrow"})) {
    spoil();  // The host's mount may take minutes to recover.
  }
  run_through(blow, subjects(blow.path, blow.time));
  EXPECT_EQ(on_client("cat /root/work/out/run.json").json()["trials"][0]["proof"]["status"], "proved");
}

INSTANTIATE_TEST_SUITE_P(Lab, MidRunOfAll, testing::ValuesIn(all_blows()), testing::PrintToStringParamName());

}  // namespace
}  // namespace nfsordma::lab
