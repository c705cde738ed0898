#pragma once

#include <optional>
#include <string>

#include "base/error.h"

namespace nfsordma {

// A value, or the reason that it could not be read. Using a missing one throws that reason, which a rule's caller turns
// into "unknown": it can never pass for an empty list or a zero.
template <class Value>
class Fact {
 public:
  Fact() = default;
  Fact(Value value) : value_(std::move(value)) {}

  static Fact from(const auto& read) {
    Fact fact;
    try {
      fact.value_ = read();
    } catch (const Error& error) {
      fact.why_ = error.what();
    }
    return fact;
  }

  static Fact missing(std::string why) {
    Fact fact;
    fact.why_ = std::move(why);
    return fact;
  }

  explicit operator bool() const { return value_.has_value(); }
  const std::string& why() const { return why_; }

  const Value& operator*() const {
    if (!value_) {
      throw cannot_test(why_);
    }
    return *value_;
  }
  const Value* operator->() const { return &**this; }

  // For a conclusion that holds only if this is known.
  void require() const { **this; }

  // For a caller to whom the fact is only a detail.
  const Value& or_empty() const {
    static const Value empty{};
    return value_ ? *value_ : empty;
  }

 private:
  std::optional<Value> value_;
  std::string why_ = "it was not read";
};

}  // namespace nfsordma
