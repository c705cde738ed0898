#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nfsordma::link {

// Every byte follows from the message's number, so a stale or misplaced message fails like a damaged one.
void fill_payload(std::span<std::byte> message, std::uint64_t number);

class PayloadChecker {
 public:
  // Throws, with the first wrong byte.
  void check(std::span<const std::byte> message, std::uint64_t number);

 private:
  std::vector<std::byte> wanted_;
};

}  // namespace nfsordma::link
