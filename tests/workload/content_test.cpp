#include "workload/content.h"

#include <algorithm>
#include <random>
#include <set>

#include "support/support.h"
#include "workload/sequence.h"

namespace nfsordma::workload {
namespace {

std::vector<std::byte> content(std::size_t size, const ContentKey& key) {
  std::vector<std::byte> bytes(size);
  fill_content(bytes, key);
  return bytes;
}

std::string damage_in(const std::vector<std::byte>& bytes, const ContentKey& key) {
  const auto damage = check_content(bytes, key);
  return damage ? std::to_string(damage->offset) + ": " + damage->kind : "intact";
}

TEST(Content, DependsOnlyOnTheOffsetNotOnHowItIsCut) {
  const auto whole = content(64_KiB, {5, 0, 2});
  std::mt19937 random(3);
  for (int count = 0; count < 200; ++count) {
    const std::size_t offset = random() % 32_KiB;
    const auto part = content(1 + random() % 2000, {5, offset, 2});
    ASSERT_TRUE(std::equal(part.begin(), part.end(), &whole[offset])) << offset;
    ASSERT_EQ(damage_in(part, {5, offset, 2}), "intact");
  }
}

TEST(Content, NamesTheDamageAndItsOffset) {
  const ContentKey key{5, 8192, 3};
  auto bytes = content(4096, key);
  bytes[1000] ^= std::byte{4};
  EXPECT_EQ(damage_in(bytes, key), "9192: a flipped bit");

  bytes = content(4096, key);
  std::fill(bytes.begin() + 2048, bytes.end(), std::byte{});
  EXPECT_EQ(damage_in(bytes, key), "10240: zeros");

  EXPECT_THAT(damage_in(content(4096, {5, 8192, 2}), key),
              HasSubstr("stale data, from write 2 of this block instead of write 3"));
  EXPECT_EQ(damage_in(content(4096, {5, 4096, 3}), key), "8192: misplaced data that belongs at offset 4096");
  EXPECT_THAT(damage_in(content(4096, {~0ULL, 8192, 3}), key), HasSubstr("another test file"));
}

TEST(Content, EachKindOfDamageIsFoundWhereverItLies) {
  std::mt19937 random(8);
  for (int count = 0; count < 200; ++count) {
    const ContentKey key{random(), 1_MiB + random() % 4096, 1 + random() % 50};
    const std::size_t at = 32 + random() % 3000;
    const std::size_t length = 32 + random() % 3000;
    const auto spliced = [&](const std::vector<std::byte>& other) {
      auto bytes = content(8192, key);
      std::copy_n(other.begin(), length, &bytes[at]);
      return check_content(bytes, key).value();
    };
    const Damage zeroed = spliced(std::vector<std::byte>(length));
    const Damage torn = spliced(content(length, {key.seed, key.offset + at, key.generation - 1}));
    EXPECT_EQ(zeroed.kind, "zeros") << count;
    EXPECT_THAT(torn.kind, HasSubstr("torn write, with this part from write " + std::to_string(key.generation - 1)))
        << count;
    for (const Damage& damage : {zeroed, torn}) {
      EXPECT_NEAR(static_cast<double>(damage.offset), static_cast<double>(key.offset + at), 10) << count;
      EXPECT_NEAR(static_cast<double>(damage.length), static_cast<double>(length), 20) << count;
    }
    EXPECT_THAT(damage_in(content(length, {key.seed, key.offset, key.generation - 1}), key), HasSubstr("stale data"))
        << count;
  }
}

TEST(Content, DoesNotCompress) {
  const TemporaryDirectory directory;
  const auto bytes = content(1_MiB, {5, 0, 0});
  const std::string path = directory.write("data", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  EXPECT_GE(nfsordma::run({"gzip", "-9c", path}).out.size(), bytes.size());
}

TEST(Sequence, EachPassVisitsEveryBlockOnce) {
  for (const std::uint64_t blocks : {1U, 2U, 3U, 64U, 65U, 1000U, 4097U}) {
    for (const bool random : {false, true}) {
      const Sequence sequence(blocks, random, 100, 12345);
      std::set<std::uint64_t> seen;
      for (std::uint64_t position = 0; position < blocks; ++position) {
        seen.insert(sequence.block_at(position));
      }
      EXPECT_EQ(seen.size(), blocks);
      EXPECT_EQ(*seen.rbegin(), blocks - 1);
    }
  }
}

TEST(Sequence, ARandomOrderGivesReadAheadNothingToFind) {
  const Sequence sequence(1 << 18, true, 100, 0);
  std::set<std::uint64_t> strides;
  for (std::uint64_t position = 0; position < 1000; ++position) {
    strides.insert(sequence.block_at(position + 1) - sequence.block_at(position));
  }
  EXPECT_GT(strides.size(), 950U);
}

TEST(Sequence, MixesInTheAskedShare) {
  const Sequence sequence(100, true, 70, 9);
  int writes = 0;
  for (std::uint64_t number = 0; number < 100'000; ++number) {
    writes += sequence.is_write(number) ? 1 : 0;
  }
  EXPECT_NEAR(writes, 30'000, 600);
}

}  // namespace
}  // namespace nfsordma::workload
