#include "workload/content.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <fmt/core.h>

#include "base/random.h"
#include "base/text.h"

namespace nfsordma::workload {
namespace {

constexpr std::size_t sector_size = 512;
constexpr std::size_t word_size = sizeof(std::uint64_t);
using Sector = std::array<std::byte, sector_size>;

// Multiplying by one undoes the other, so the two header words look like noise and can still be read back.
constexpr std::uint64_t conceal = 0x9e3779b97f4a7c15;
constexpr std::uint64_t reveal = 0xf1de83e19937733d;
static_assert(conceal * reveal == 1);

constexpr auto noise = [] {
  std::array<std::uint64_t, sector_size / word_size> table{};
  for (std::size_t index = 0; index < table.size(); ++index) {
    table[index] = scramble(index);
  }
  return table;
}();

// Two words at once, which any 64-bit CPU does in one instruction.
using WordPair [[gnu::vector_size(2 * word_size)]] = std::uint64_t;

// Calls visit(offset, the words that belong there) for a whole sector.
[[gnu::always_inline]] inline void for_each_pair(std::uint64_t seed, std::uint64_t index, std::uint64_t generation,
                                                 const auto& visit) {
  const std::uint64_t place = (index ^ seed) * conceal;
  const WordPair header{place, (generation ^ place) * conceal};
  const std::uint64_t key = scramble(header[1]);
  visit(0, header);
#pragma GCC unroll 32
  for (std::size_t at = 2; at < noise.size(); at += 2) {
    visit(at * word_size, WordPair{noise[at], noise[at + 1]} ^ key);
  }
}

void write_sector(std::byte* sector, std::uint64_t seed, std::uint64_t index, std::uint64_t generation) {
  for_each_pair(seed, index, generation,
                [sector](std::size_t at, WordPair words) { std::memcpy(sector + at, &words, sizeof words); });
}

bool is_intact(const std::byte* sector, const Origin& origin) {
  WordPair differences{};
  for_each_pair(origin.seed, origin.offset / sector_size, origin.generation, [&](std::size_t at, WordPair words) {
    WordPair found;
    std::memcpy(&found, sector + at, sizeof found);
    differences |= found ^ words;
  });
  return (differences[0] | differences[1]) == 0;
}

// A whole sector that is intact in itself, but not the one expected.
std::optional<std::string> identify(std::span<const std::byte> found, const Origin& expected) {
  if (found.size() != sector_size) {
    return std::nullopt;
  }
  std::array<std::uint64_t, 2> header{};
  std::memcpy(header.data(), found.data(), sizeof header);
  const std::uint64_t index = (header[0] * reveal) ^ expected.seed;
  const std::uint64_t generation = (header[1] * reveal) ^ header[0];
  Sector claimed;
  write_sector(claimed.data(), expected.seed, index, generation);
  if (!std::equal(found.begin(), found.end(), claimed.begin())) {
    return std::nullopt;
  }
  if (index == expected.offset / sector_size) {
    return fmt::format("stale data, from write {} of this block instead of write {}", generation, expected.generation);
  }
  return index >> 48U == 0 ? fmt::format("misplaced data that belongs at offset {}", index * sector_size)
                           : "misplaced data from another test file";
}

// Both spans lie within one sector, and differ.
Damage diagnose(std::span<const std::byte> found, std::span<const std::byte> wanted, const Origin& origin) {
  const auto first_wrong = std::mismatch(found.begin(), found.end(), wanted.begin()).first;
  const std::uint64_t offset = origin.offset + static_cast<std::uint64_t>(first_wrong - found.begin());
  std::size_t bits = 0;
  std::size_t bytes = 0;
  for (std::size_t at = 0; at < found.size(); ++at) {
    bits += static_cast<std::size_t>(std::popcount(std::to_integer<unsigned>(found[at] ^ wanted[at])));
    bytes += found[at] != wanted[at] ? 1U : 0U;
  }
  if (const auto identity = identify(found, origin)) {
    return {offset, *identity};
  }
  if (bytes > 1 && std::all_of(first_wrong, found.end(), [](std::byte byte) { return byte == std::byte{}; })) {
    return {offset, "zeros"};
  }
  return {offset, bits == 1 ? "a flipped bit" : count_of(bytes, "changed byte") + " in one sector"};
}

// Calls visit(piece, its origin) for each part that lies within one sector, until it returns false.
void for_each_piece(auto bytes, Origin origin, const auto& visit) {
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.size(), sector_size - origin.offset % sector_size);
    if (!visit(bytes.first(length), origin)) {
      return;
    }
    bytes = bytes.subspan(length);
    origin.offset += length;
  }
}

std::span<const std::byte> expected_piece(Sector& space, std::size_t length, const Origin& origin) {
  write_sector(space.data(), origin.seed, origin.offset / sector_size, origin.generation);
  return std::span(space).subspan(origin.offset % sector_size, length);
}

}  // namespace

void fill_content(std::span<std::byte> bytes, const Origin& origin) {
  for_each_piece(bytes, origin, [](std::span<std::byte> piece, const Origin& at) {
    if (piece.size() == sector_size) {
      write_sector(piece.data(), at.seed, at.offset / sector_size, at.generation);
    } else {
      Sector space;
      std::memcpy(piece.data(), expected_piece(space, piece.size(), at).data(), piece.size());
    }
    return true;
  });
}

std::optional<Damage> check_content(std::span<const std::byte> bytes, const Origin& origin) {
  std::optional<Damage> damage;
  for_each_piece(bytes, origin, [&](std::span<const std::byte> piece, const Origin& at) {
    if (piece.size() == sector_size && is_intact(piece.data(), at)) [[likely]] {
      return true;
    }
    Sector space;
    const auto wanted = expected_piece(space, piece.size(), at);
    if (std::memcmp(piece.data(), wanted.data(), piece.size()) != 0) {
      damage = diagnose(piece, wanted, at);
    }
    return !damage;
  });
  return damage;
}

}  // namespace nfsordma::workload
