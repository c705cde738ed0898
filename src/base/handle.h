#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace nfsordma {

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};

// Owns an object of a C library: Handle<ibv_pd, ibv_dealloc_pd>.
template <class Object, auto Release>
using Handle = std::unique_ptr<Object, Releaser<Release>>;

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// A base for types that others point into, or whose destructor must run exactly once.
class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace nfsordma
