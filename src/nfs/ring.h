#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace nfsordma::nfs {

// First in, first out, in memory that is allocated once. The caller knows that it never holds more than its capacity.
template <class Item>
class Ring {
 public:
  explicit Ring(std::size_t capacity) : items_(capacity), capacity_(capacity) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Item& front() { return items_[first_]; }

  void clear() { size_ = 0; }
  void push(const Item& item) { items_[wrapped(first_ + size_++)] = item; }

  Item pop() {
    const Item item = items_[first_];
    first_ = wrapped(first_ + 1);
    --size_;
    return item;
  }

  std::size_t pop_into(std::span<Item> space) {
    std::size_t count = 0;
    while (count < space.size() && !empty()) {
      space[count++] = pop();
    }
    return count;
  }

 private:
  std::size_t wrapped(std::size_t index) const { return index < capacity_ ? index : index - capacity_; }

  std::vector<Item> items_;
  std::size_t capacity_;  // The vector would divide to find it.
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace nfsordma::nfs
