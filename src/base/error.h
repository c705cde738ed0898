#pragma once

#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace nfsordma {

// What the process tells its caller. The numbers are a public contract.
enum class Exit { ok = 0, failed = 1, bad_input = 2, cannot_test = 3 };

// In a message, this starts each item of a list. It is the only line break that is shown as one.
inline constexpr std::string_view list_item = "\n  - ";

// The one error type: what went wrong, in the admin's words, and what to do about it.
class Error : public std::runtime_error {
 public:
  Error(Exit exit, const std::string& message, std::string fix = {}, int code = 0)
      : std::runtime_error(message), exit_(exit), fix_(std::move(fix)), code_(code) {}

  Exit exit() const { return exit_; }
  const std::string& fix() const { return fix_; }
  int code() const { return code_; }  // The errno behind it, or 0.

 private:
  Exit exit_;
  std::string fix_;
  int code_;
};

Error bad_input(const std::string& message, std::string fix = {}, int code = 0);
Error cannot_test(const std::string& message, std::string fix = {}, int code = 0);
Error check_failed(const std::string& message, std::string fix = {});

// For an exception that a library has thrown.
Error as_error(const std::exception& foreign);

// "cannot <action> <object>: <what the errno means>"
Error os_error(int code, std::string_view action, std::string_view object = {});
std::string errno_text(int code);

// What an action returns (true, if it returns nothing), or else nothing (false) if it fails with that errno.
auto unless(int code, const auto& action) {
  using Result = decltype(action());
  try {
    if constexpr (std::is_void_v<Result>) {
      action();
      return true;
    } else {
      return std::optional<Result>(action());
    }
  } catch (const Error& error) {
    if (error.code() != code) {
      throw;
    }
  }
  return std::conditional_t<std::is_void_v<Result>, bool, std::optional<Result>>{};
}

// One helper for each C error convention.

// -1, with errno set: system calls and librdmacm.
template <class Result>
Result check(Result result, std::string_view action, std::string_view object = {}) {
  if (result < 0) {
    throw os_error(errno, action, object);
  }
  return result;
}

// Null, with errno set: constructors in libibverbs and libc.
template <class Object>
Object* non_null(Object* pointer, std::string_view action, std::string_view object = {}) {
  if (pointer == nullptr) {
    throw os_error(errno, action, object);
  }
  return pointer;
}

// The errno itself: the rest of libibverbs, and pthreads. Some providers, such as siw, negate it.
inline void check_code(int code, std::string_view action, std::string_view object = {}) {
  if (code != 0) {
    throw os_error(code < 0 ? -code : code, action, object);
  }
}

// The negated errno: liburing and libmount.
inline int check_negated(int result, std::string_view action, std::string_view object = {}) {
  if (result < 0) {
    throw os_error(-result, action, object);
  }
  return result;
}

}  // namespace nfsordma
