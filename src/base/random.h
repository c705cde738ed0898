#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace nfsordma {

// A bijection in which every input bit affects every output bit (the SplitMix64 finaliser).
constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30U) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27U) * 0x94d049bb133111eb;
  return value ^ value >> 31U;
}

// The same in every release: file names and fsids are made of it.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char letter : text) {
    hash = scramble(hash + static_cast<unsigned char>(letter));
  }
  return hash;
}

// Incompressible bytes, the same for the same seed. Not for secrets.
void fill_with_noise(std::span<std::byte> bytes, std::uint64_t seed);

// From the kernel, so fit for names and tokens that nobody may guess.
std::uint64_t random_number();
std::string random_name();  // 12 hexadecimal digits

}  // namespace nfsordma
