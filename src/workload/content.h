#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

// Test data that can be checked with no record of what was written. Every byte follows from the file's seed, its
// offset and a generation. It neither compresses nor deduplicates, and each 512-byte sector tells where it belongs.
namespace nfsordma::workload {

struct ContentKey {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;  // Of the first byte. It needs no alignment.
  std::uint64_t generation = 0;
};

void fill_content(std::span<std::byte> bytes, const ContentKey& key);

struct Damage {
  std::uint64_t offset;  // Of the first wrong byte.
  std::string kind;
  std::uint64_t length;  // To the last wrong byte of that stretch.
};

std::optional<Damage> check_content(std::span<const std::byte> bytes, const ContentKey& key);

}  // namespace nfsordma::workload
