#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstdlib>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "remote/agent_client.h"
#include "remote/far_command.h"
#include "support/support.h"

namespace nfsordma::remote {
namespace {

// An ssh whose far host is this one, with a PATH that has no nfsordma. It notes each host and command.
class FarHost : public testing::Test {
 protected:
  FarHost() : old_path_(::secure_getenv("PATH")) {
    make_directories(directory_ / "place");
    program("near/ssh", fmt::format(R"sh(while [ "$1" != -- ]; do shift; done; echo "$2 $3" >>{0}/log; echo Welcome
      [ $2 != forced ] || exit 0
      [ $2 != down ] || {{ echo 'No route to host' >&2; exit 255; }}
      [ $2 = tcsh ] && shell=tcsh || shell=sh
      HOST=$2 PATH={0}/far:/usr/bin:/bin XDG_RUNTIME_DIR={0}/place exec $shell -c "$(echo "$3" | sed -E 's/(^|. )nfsordma (agent|setup|--version)/\1far-nfsordma \2/')")sh",
                                    directory_.path()));
    utsname own{};  // Under qemu-user, the real uname names another machine.
    ::uname(&own);
    program("far/uname", fmt::format("echo {} {}", own.sysname, own.machine));
    set_path(directory_ / "near:" + old_path_);
    target_.on_sent = [this](const std::string& hosts) { sent_to_ += hosts; };
  }

  ~FarHost() override { set_path(old_path_); }

  // NOLINTNEXTLINE(concurrency-mt-unsafe): the tests have one thread here.
  static void set_path(const std::string& path) { ::setenv("PATH", path.c_str(), 1); }

  std::string program(const std::string& name, const std::string& script) const {
    std::string path = directory_.write(name, "#!/bin/sh\n" + script + "\n");
    ::chmod(path.c_str(), 0755);
    return path;
  }

  void install(const std::string& script) const {
    program("far/far-nfsordma", "[ $1 != --version ] || exit 0; " + script);
  }

  std::string failure() const {
    return error_of([&] { run_far_command(target_, {"--version"}); });
  }

  TemporaryDirectory directory_;
  std::string old_path_;
  SshTarget target_{.destination = "far", .own_copy = built_path("nfsordma")};
  std::string sent_to_;
};

TEST_F(FarHost, GetsACopyThatHasNoName) {
  AgentClient agent(target_);
  EXPECT_FALSE(agent.facts(Address::look_up("127.0.0.1")).name.empty());
  EXPECT_EQ(sent_to_, "far");
  EXPECT_THAT(list_directory(directory_ / "place"), IsEmpty());
}

TEST_F(FarHost, GetsACopyThroughALoginWithTcsh) {
  target_.destination = "tcsh";
  EXPECT_FALSE(AgentClient(target_).facts(Address::look_up("127.0.0.1")).name.empty());
  EXPECT_THAT(run_far_command(target_, {"setup", "Bob's $x!"}).errors, Contains(HasSubstr("not 'Bob's $x!'")));
}

TEST_F(FarHost, WithAnotherReleaseSaysSo) {
  program("far/far-nfsordma", "[ $1 != --version ] || echo nfsordma 0.1.0");
  EXPECT_THAT(run_far_command(target_, {"setup"}).errors, ElementsAre(HasSubstr("The installed nfsordma 0.1.0 ran")));
  EXPECT_THAT(run_far_command({.destination = "far", .program = built_path("nfsordma")}, {"--help"}).errors, IsEmpty());
}

// It may have no nfsordma, so the test that is offered must not need one.
TEST_F(FarHost, ThatAllowsNoLoginSaysWhy) {
  const auto on = [](const std::string& host) { return run_nfsordma({"setup", "status", "--ssh", host}); };
  EXPECT_TRUE(refused(on("down"), 3, "This must work first: ssh down uname"));
  EXPECT_TRUE(refused(on("forced"), 3, "last words were: Welcome"));
  EXPECT_TRUE(refused(run_nfsordma({"setup", "status", "--ssh", "a", "--agent-path", "/no/such"}), 3,
                      "a has no program /no/such"));
  EXPECT_TRUE(refused(run_nfsordma({"doctor", "--ssh", "a"}), 2, "doctor ADDRESS --ssh a"));
}

TEST_F(FarHost, GetsNoCopyIfItHasTheProgram) {
  install("echo its own; exit 1");
  EXPECT_EQ(run_far_command(target_, {"setup"}), (FarOutput{1, {"its own"}, {}}));
  EXPECT_EQ(sent_to_, "");
}

TEST_F(FarHost, ThatCannotRunTheCopySaysWhy) {
  target_.own_copy = program("broken", "echo GLIBC_2.28 not found >&2; exit 1");
  EXPECT_THAT(error_of([&] { AgentClient agent(target_); }),
              AllOf(HasSubstr("exit 3"), HasSubstr("does not start: GLIBC_2.28")));
  EXPECT_THAT(failure(), AllOf(HasSubstr("exit 3"), HasSubstr("does not start: GLIBC_2.28")));
  program("far/head", R"(/usr/bin/head "$@" | /usr/bin/head -c 20)");
  EXPECT_THAT(failure(), HasSubstr("does not start: it arrived incomplete"));
  program("far/head", "exit 1");
  EXPECT_THAT(failure(), AllOf(HasSubstr("no place to run a copy from"), HasSubstr("noexec")));
  program("far/uname", "echo FreeBSD amd64");
  EXPECT_THAT(failure(), AllOf(HasSubstr("exit 3"), HasSubstr("that host is FreeBSD amd64")));
  target_.own_copy.reset();
  EXPECT_THAT(failure(), HasSubstr("far has no 'nfsordma' on its PATH"));
  EXPECT_THAT(list_directory(directory_ / "place"), IsEmpty());
  EXPECT_EQ(sent_to_, "");
}

TEST_F(FarHost, SetupShowsAlikeHostsOnceAndTheOthersFirst) {
  install(R"([ $HOST != odd ] || { printf 'nfsordma: \033[2Jno device\n' >&2; exit 1; }; echo Made it.)");
  const Ran ran =
      run_nfsordma({"setup", "client", "192.0.2.1:/a b", "--hosts=a,odd,b,down", "/mnt/$x", "--options", "ro"});
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, AllOf(testing::StartsWith("It did not succeed on 2 of 4 hosts: odd, down."),
                             HasSubstr("No route to host"),
                             testing::ContainsRegex("On odd\n.*x1b.2Jno device\n\nOn a, b\n  Made it.\n$")));
  EXPECT_THAT(read_file(directory_ / "log"),
              HasSubstr(" nfsordma setup client '192.0.2.1:/a b' '/mnt/$x' --options ro\n"));
}

TEST_F(FarHost, SetupTakesTheServerFirstAndUndoLast) {
  install(R"(printf '{\n"schema": 1, "changes": []\n}\n')");
  const auto hosts_of = [](std::vector<std::string> words) {
    words.insert(words.end(), {"--ssh", "server", "--hosts", "a", "--json"});
    return run_nfsordma(words).json()["hosts"];
  };
  EXPECT_EQ(hosts_of({"setup", "rxe", "eth1"})[0],
            parse_json(R"({"name": "server", "exit_status": 0, "error": null, "changes": []})"));
  EXPECT_EQ(hosts_of({"setup", "undo"})[1]["name"], "server");
  EXPECT_THAT(read_file(directory_ / "log"),
              testing::MatchesRegex("server .*\na .*\na .*\nserver .* nfsordma setup undo --json\n"));
  EXPECT_EQ(run_nfsordma({"setup", "status", "--ssh", "server", "--json"}).json()["changes"], Json::array());
}

TEST_F(FarHost, SetupServerWarnsThatHostsAreNoClients) {
  install("echo Done.");
  const auto warnings = [](const std::string& option) {
    return run_nfsordma({"setup", "server", "/srv/a", "--clients", "192.0.2.0/24", "--hosts", "a", option}).err;
  };
  EXPECT_THAT(warnings("--ssh=server"), HasSubstr("further NFS servers"));
  EXPECT_THAT(warnings("--temporary"), Not(HasSubstr("further NFS servers")));
}

TEST_F(FarHost, UndoLeavesTheServerWhileAClientHostMayNeedIt) {
  install("echo Done.");
  EXPECT_THAT(run_nfsordma({"setup", "undo", "--ssh", "server", "--hosts", "a,down"}).out, HasSubstr("left as it is"));
  EXPECT_THAT(read_file(directory_ / "log"), Not(HasSubstr("server ")));
  run_nfsordma({"setup", "undo", "--force", "--ssh", "server", "--hosts", "a,down"});
  EXPECT_THAT(read_file(directory_ / "log"), HasSubstr("server "));
}

TEST_F(FarHost, SetupClaimsNoResultThatItDoesNotHave) {
  const auto status_on = [](const std::string& host) {
    return run_nfsordma({"setup", "status", "--ssh", host, "--json"});
  };
  EXPECT_TRUE(refused(status_on("forced"), 3, "without running it"));
  install("echo Connection reset >&2; exit 255");
  EXPECT_TRUE(refused(status_on("a"), 3, "how it ended is not known"));
  install("echo trouble >&2");
  EXPECT_TRUE(refused(status_on("a"), 3, "no JSON: trouble"));
  EXPECT_EQ(run_nfsordma({"setup", "status", "--hosts", "a", "--json"}).status, 3);
  program("far/far-nfsordma", "echo error while loading shared libraries: libfmt.so.9 >&2; exit 127");
  EXPECT_TRUE(refused(status_on("a"), 3, "libfmt.so.9"));
  install("echo '`nfsordma setup undo 2` takes it back.'");
  EXPECT_THAT(run_nfsordma({"setup", "rxe", "eth1", "--ssh", "a"}).err, HasSubstr("add: --ssh a"));
}

TEST_F(FarHost, SetupRefusesBadInputBeforeItReachesAnyHost) {
  EXPECT_TRUE(refused(run_nfsordma({"setup", "undo", "3", "--hosts", "a,b"}), 2, "numbers its own setups"));
  EXPECT_TRUE(refused(run_nfsordma({"setup", "server", "/srv/a", "--ssh", "a"}), 2, "needs --clients"));
  EXPECT_TRUE(refused(run_nfsordma({"setup", "server", ".", "--clients", "192.0.2.0/24", "--ssh", "a"}), 2,
                      "must be absolute"));
  EXPECT_FALSE(path_exists(directory_ / "log"));
  EXPECT_TRUE(refused(
      run_nfsordma({"setup", "client", "127.0.0.1:/a", "/mnt/a", "--ssh", "a", "--agent-path", built_path("nfsordma")}),
      2, "--ssh a is the NFS server"));
}

}  // namespace
}  // namespace nfsordma::remote
