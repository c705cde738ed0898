#include "remote/fan_out.h"
#include "remote/host_list.h"
#include "report/describe.h"
#include "support/support.h"

namespace nfsordma::remote {
namespace {

TEST(HostList, ReadsAFileAsAdminsSaveIt) {
  const TemporaryDirectory directory;
  const std::string file =
      directory.write("hosts", "\xef\xbb\xbf# rack 1\r\na slots=4\r\n\r\n\troot@b, fe80::1%eth0 # new\ra");
  EXPECT_THAT(read_host_list(file), ElementsAre("a", "root@b", "fe80::1%eth0"));
  EXPECT_THAT(read_host_list("b, a,"), ElementsAre("b", "a"));
}

TEST(HostList, RefusesWhatIsNoHost) {
  const TemporaryDirectory directory;
  std::string many;
  for (std::size_t count = 0; count <= most_hosts; ++count) {
    many += "n" + std::to_string(count) + ",";
  }
  for (const auto& [list, cause] : std::vector<std::pair<std::string, std::string>>{
           {"a,-oProxyCommand", "'-oProxyCommand' is not a host"},
           {"a;reboot", "is not a host"},
           {"a:2222", "Ports and keys"},
           {"@a", "is not a host"},
           {directory.write("aliases", "192.0.2.7 a\n"), "aliases:1: '192.0.2.7 a' is not a host"},
           {",", "names no host"},
           {many, "more than 256"},
           {directory / "absent", "No such file"},
           {directory.write("inventory", "a\n[storage]\n"), "inventory:2: '[storage]'"},
           {directory.write("wide", std::string("\xff\xfe"
                                                "a\0",
                                                4)),
            "UTF-16"}}) {
    EXPECT_THAT(error_of([&, &list = list] { read_host_list(list); }), AllOf(HasSubstr("exit 2"), HasSubstr(cause)));
  }
}

HostRow host_with_mtu(const std::string& name, const std::string& mtu) { return {name, {.traits = {{"MTU", mtu}}}}; }

std::string text_of(const HostResults& results) {
  return report::render_text(report::describe_hosts(results, false), false);
}

TEST(HostResults, MarksOnlyWhatDiffersFromAMajority) {
  HostResults results{{host_with_mtu("a", "9000"), host_with_mtu("b", "1500")}};
  EXPECT_THAT(text_of(results), AllOf(HasSubstr("with no majority, in: MTU."), Not(HasSubstr("odd one"))));
  results.hosts.push_back(host_with_mtu("c", "9000"));
  EXPECT_THAT(text_of(results),
              AllOf(HasSubstr("* b is the odd one out: MTU is 1500, not 9000."), Not(HasSubstr("* a "))));
  EXPECT_EQ(json_of(results, false)["hosts"][1]["odd"][0]["usual"], "9000");
  EXPECT_EQ(results.exit_status(), Exit::ok);
}

TEST(HostResults, AHostThatWasNotCheckedIsNoPass) {
  HostResults results{{host_with_mtu("a", "9000"), {"b", {}, cannot_test("no route")}}};
  EXPECT_EQ(results.exit_status(), Exit::cannot_test);
  EXPECT_THAT(text_of(results), AllOf(HasSubstr("b *"), HasSubstr("no route"), Not(HasSubstr("odd one out"))));
  results.hosts.push_back({"c", {}, cannot_test("no route")});
  EXPECT_THAT(text_of(results), AllOf(HasSubstr("c *"), Not(HasSubstr("a *"))));
  results.hosts[0].reply.exit_status = 1;
  EXPECT_EQ(results.exit_status(), Exit::failed);
}

TEST(Ssh, AnotherReleaseOnTheFarSideIsNamed) {
  const TemporaryDirectory directory;
  const auto meet = [&](const std::string& said) {
    directory.write("ssh", "#!/bin/sh\nprintf '%s\\n' " + said + "; cat >/dev/null");
    return run({"sh", "-c", R"(chmod +x "$1/ssh"; PATH=$1:$PATH "$0" verify --hosts far)", built_path("nfsordma"),
                directory.path()});
  };
  for (const Ran& ran :
       {meet(R"('{"nfsordma":"7.0.0","protocol":99}')"),
        meet(R"('{"nfsordma":"7.0.0","protocol":2}' '{"error":{"message":"on the server: nfsordma 7.0.0 does not know )"
             R"(this request","fix":"Install the same release on both hosts.","exit_status":3,"errno":0}}')")}) {
    EXPECT_EQ(ran.status, 3);
    EXPECT_THAT(ran.out, AllOf(HasSubstr("on far"), HasSubstr("7.0.0"), HasSubstr("Install"))) << ran;
  }
}

}  // namespace
}  // namespace nfsordma::remote
