#pragma once

#include <bit>
#include <cstdint>

#include "base/random.h"

namespace nfsordma::workload {

// The order of a job's requests. Each pass visits every block exactly once, in the same order, and whether a step
// writes depends only on its number. So what any block must hold can be worked out, and no table grows with the file.
class Sequence {
 public:
  struct Step {
    std::uint64_t number = 0;
    std::uint64_t position = 0;  // Within its pass.
    std::uint64_t pass = 0;
  };

  // A sequential order starts at the block `seed` modulo `blocks`, and wraps.
  Sequence(std::uint64_t blocks, bool random, unsigned read_percent, std::uint64_t seed)
      : blocks_(blocks),
        random_(random),
        read_percent_(read_percent),
        start_(seed % blocks),
        key_(scramble(seed)),
        mask_(std::bit_ceil(blocks) - 1),
        shift_(static_cast<unsigned>(std::bit_width(mask_)) / 2 + 1) {}

  std::uint64_t blocks() const { return blocks_; }

  void advance(Step& step) const {
    ++step.number;
    if (++step.position == blocks_) {
      step.position = 0;
      ++step.pass;
    }
  }

  std::uint64_t block_at(std::uint64_t position) const {
    if (!random_) {
      return position < blocks_ - start_ ? position + start_ : position - (blocks_ - start_);
    }
    // A permutation of the next power of two, followed until it lands inside the file, is a permutation of the file.
    do {
      position = shuffle(position);
    } while (position >= blocks_);
    return position;
  }

  bool is_write(std::uint64_t number) const {
    return read_percent_ == 0 || (read_percent_ < 100 && scramble(key_ + number) % 100 >= read_percent_);
  }

  // What a position's block holds after `passes` visits: 0 as laid out, or 1 plus the pass that last wrote it.
  std::uint64_t generation_after(std::uint64_t position, std::uint64_t passes) const {
    if (read_percent_ >= 100) {
      return 0;
    }
    while (passes > 0 && !is_write((passes - 1) * blocks_ + position)) {
      --passes;
    }
    return passes;
  }

 private:
  // Adding, multiplying by an odd number and folding the high bits down are each one-to-one.
  std::uint64_t shuffle(std::uint64_t value) const {
    value = ((value + key_) * 0xbf58476d1ce4e5b9) & mask_;
    value = (((value ^ value >> shift_) + (key_ >> 32U)) * 0x94d049bb133111eb) & mask_;
    return value ^ value >> shift_;
  }

  std::uint64_t blocks_;
  bool random_;
  unsigned read_percent_;
  std::uint64_t start_;
  std::uint64_t key_;
  std::uint64_t mask_;
  unsigned shift_;
};

}  // namespace nfsordma::workload
