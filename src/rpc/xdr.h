#pragma once

#include <endian.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

// XDR (RFC 4506): big-endian words of four bytes, with opaque data padded to the next word.
namespace nfsordma::rpc {

constexpr std::size_t padded(std::size_t size) { return (size + 3) & ~std::size_t{3}; }

// "the server sent <what>", with the code EPROTO. Nothing more can be believed on that connection.
[[noreturn]] void throw_bad_reply(std::string_view what);
[[noreturn]] void throw_call_too_long();

class XdrWriter {
 public:
  explicit XdrWriter(std::span<std::byte> space) : space_(space) {}

  XdrWriter& u32(std::uint32_t value) { return put(htobe32(value)); }
  XdrWriter& u64(std::uint64_t value) { return put(htobe64(value)); }

  // Fixed-length opaque data.
  XdrWriter& raw(std::span<const std::byte> bytes) {
    if (!bytes.empty()) {
      std::byte* at = take(padded(bytes.size()));
      std::memset(at + padded(bytes.size()) - 4, 0, 4);
      std::memcpy(at, bytes.data(), bytes.size());
    }
    return *this;
  }

  XdrWriter& opaque(std::span<const std::byte> bytes) {
    return u32(static_cast<std::uint32_t>(bytes.size())).raw(bytes);
  }
  XdrWriter& string(std::string_view text) { return opaque(std::as_bytes(std::span(text))); }

  std::span<std::byte> written() const { return space_.first(used_); }

 private:
  [[gnu::always_inline]] std::byte* take(std::size_t size) {
    if (size > space_.size() - used_) [[unlikely]] {
      throw_call_too_long();
    }
    used_ += size;
    return space_.data() + used_ - size;
  }

  XdrWriter& put(auto word) {
    std::memcpy(take(sizeof word), &word, sizeof word);
    return *this;
  }

  std::span<std::byte> space_;
  std::size_t used_ = 0;
};

// Every byte from the server is read through this. It throws rather than read past their end.
class XdrReader {
 public:
  explicit XdrReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::uint32_t u32() { return be32toh(get<std::uint32_t>()); }
  std::uint64_t u64() { return be64toh(get<std::uint64_t>()); }
  bool boolean() { return u32() != 0; }

  std::span<const std::byte> raw(std::size_t size) { return {take(padded(size)), size}; }
  void skip(std::size_t size) { take(padded(size)); }

  std::span<const std::byte> opaque(std::size_t longest = UINT32_MAX) {
    const std::size_t size = u32();
    if (size > longest) [[unlikely]] {
      throw_bad_reply("a field longer than the protocol allows");
    }
    return raw(size);
  }

  std::span<const std::byte> rest() const { return rest_; }

 private:
  [[gnu::always_inline]] const std::byte* take(std::size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      throw_bad_reply("a reply that is cut short");
    }
    const std::byte* at = rest_.data();
    rest_ = rest_.subspan(size);
    return at;
  }

  template <class Word>
  [[gnu::always_inline]] Word get() {
    Word word = 0;
    std::memcpy(&word, take(sizeof word), sizeof word);
    return word;
  }

  std::span<const std::byte> rest_;
};

}  // namespace nfsordma::rpc
