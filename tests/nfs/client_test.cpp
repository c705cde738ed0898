#include "base/random.h"
#include "nfs/scripted_server.h"
#include "nfs/url.h"
#include "support/allocations.h"
#include "support/support.h"

namespace nfsordma::nfs {
namespace {

// The native client over TCP, with one file open.
class Scripted {
 public:
  explicit Scripted(ScriptedServer::Habits habits, Duration timeout = 60s) : server(habits) {
    Settings settings = server.settings();
    settings.timeout = timeout;
    client = connect(settings);
    file = client->open("file", {.write = true});
    fill_with_noise(data, 1);
  }

  std::int32_t transfer(bool write, std::uint64_t offset, std::span<std::byte> buffer) const {
    client->queue({write, 2, file.get(), offset, buffer});
    Completion done{};
    while (client->reap({&done, 1}, 1s) == 0) {
    }
    return done.result;
  }

  std::int32_t write(std::size_t size) { return transfer(true, 0, std::span(data).first(size)); }

  ScriptedServer server;
  std::vector<std::byte> data = std::vector<std::byte>(50'001);
  std::unique_ptr<Client> client;
  std::unique_ptr<File> file;
};

TEST(NativeOverTcp, ShortRepliesAndDelaysAreMadeUpFor) {
  Scripted scripted({.most_bytes = 3001, .delay_every = 9});
  ASSERT_EQ(scripted.write(scripted.data.size()), 50'001);
  std::vector<std::byte> back(70'000);
  ASSERT_EQ(scripted.transfer(false, 3, back), 49'998);
  EXPECT_TRUE(std::equal(scripted.data.begin() + 3, scripted.data.end(), back.begin()));
  EXPECT_EQ(scripted.transfer(false, 60'000, back), 0);
}

TEST(NativeOverTcp, UnstableWritesAreCommittedOnce) {
  Scripted scripted({});
  scripted.write(100);
  scripted.client->commit(*scripted.file);
  scripted.client->close(std::move(scripted.file));
  EXPECT_EQ(scripted.server.commits(), 1U);
}

TEST(NativeOverTcp, AChangedVerifierIsNeverIgnored) {
  Scripted at_commit({.restart_after = 1});
  ASSERT_EQ(at_commit.write(100), 100);
  EXPECT_THAT(error_of([&] { at_commit.client->close(std::move(at_commit.file)); }),
              HasSubstr("write verifier changed"));

  Scripted at_write({.restart_after = 1});
  ASSERT_EQ(at_write.write(100), 100);
  EXPECT_EQ(at_write.write(100), -EIO);
  EXPECT_THAT(at_write.client->last_failure(), HasSubstr("write verifier changed"));
  EXPECT_THAT(error_of([&] { at_write.client->commit(*at_write.file); }), HasSubstr("write verifier changed"));
}

TEST(NativeOverTcp, AStableWriteThatIsNotMadeStableFails) {
  Scripted scripted({.never_stable = true});
  scripted.file = scripted.client->open("file", {.write = true, .stable = true});
  EXPECT_EQ(scripted.write(100), -EPROTO);
}

TEST(NativeOverTcp, NoServerHoldsARequestForEver) {
  Scripted silent({.silent = true}, 1s);
  EXPECT_EQ(silent.write(100), -ETIMEDOUT);
  EXPECT_THAT(silent.client->last_failure(), HasSubstr("did not answer a call within 1 s"));
  EXPECT_EQ(silent.write(100), -ETIMEDOUT);

  EXPECT_EQ(Scripted({.delay_every = 1}, 1s).write(100), -EAGAIN);
  EXPECT_EQ(Scripted({.most_bytes = 0}).write(100), -EIO);
}

TEST(NativeOverTcp, RepliesAreNotTrusted) {
  EXPECT_EQ(Scripted({.xid_offset = 1024}).write(100), -EPROTO);
  for (const std::size_t size : {100U, 5000U}) {
    Scripted scripted({.extra_bytes = 1});
    scripted.write(8000);
    std::vector<std::byte> back(size);
    EXPECT_EQ(scripted.transfer(false, 0, back), -EPROTO);
    EXPECT_THAT(scripted.client->last_failure(), HasSubstr("more data than was asked for"));
  }
}

TEST(NativeOverTcp, IoAllocatesNothing) {
  Scripted scripted({.most_bytes = 5000});
  const std::size_t before = allocations_on_this_thread();
  for (int count = 0; count < 20; ++count) {
    scripted.write(20'000);
    scripted.transfer(false, 0, scripted.data);
  }
  const std::size_t after = allocations_on_this_thread();
  EXPECT_GT(before, 0U);
  EXPECT_EQ(after, before);
}

TEST(Url, ReadsWhatLibnfsWrites) {
  const Settings settings =
      parse_url("nfs://[2001:db8::1]:20050/srv/a%20b/?uid=7&version=4&wsize=8192&readahead=0&timeo=150").settings;
  EXPECT_EQ(settings.name.text(), "[2001:db8::1]:/srv/a b");
  EXPECT_EQ(settings.port, 20050);
  EXPECT_EQ(settings.identity.uid, 7U);
  EXPECT_EQ(settings.version, Version::v4_1);
  EXPECT_EQ(settings.write_size, 8192U);
  EXPECT_EQ(settings.timeout, 15s);
}

TEST(Url, RefusesWhatItCannotHonour) {
  for (const char* text : {"", "nas:/x", "nfs://nas", "nfs:///x", "nfs://me@nas/x", "nfs://nas:x/x", "nfs://nas/x%00",
                           "nfs://[::1/x", "nfs://nas/x?version=2", "nfs://nas/x?sec=krb5",
                           "nfs://nas/x?uid=", "nfs://nas/x?autoreconnect=-1", "nfs://nas/x?if=eth0"}) {
    EXPECT_THAT(error_of([&] { parse_url(text); }), HasSubstr("exit 2")) << text;
  }
}

}  // namespace
}  // namespace nfsordma::nfs
