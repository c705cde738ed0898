#include <algorithm>

#include "engine/directory.h"

namespace nfsordma::engine {
namespace {

class NullEngine final : public Engine {
 public:
  explicit NullEngine(unsigned depth) : done_(depth) {}

  void queue(const Request& request) override {
    done_[count_++] = {request.slot, static_cast<std::int32_t>(request.buffer.size())};
  }

  void flush() override {}

  std::size_t reap(std::span<Completion> space) override {
    const std::size_t taken = std::min(count_, space.size());
    count_ -= taken;
    std::copy_n(done_.data() + count_, taken, space.begin());
    return taken;
  }

  void sync() override {}
  void drop_cache() override {}
  Description describe() const override { return {"null", {"No I/O was done: this is the cost of nfsordma itself."}}; }

 private:
  std::vector<Completion> done_;
  std::size_t count_ = 0;
};

class NullDirectory final : public Directory {
 public:
  std::unique_ptr<Directory> enter(const std::string& /*name*/) override { return open_null_directory(); }
  void make_directory(const std::string& /*name*/) override {}
  void remove_directory(const std::string& /*name*/) override {}
  void remove_file(const std::string& /*name*/) override {}
  std::optional<std::uint64_t> free_bytes() override { return std::nullopt; }
  std::unique_ptr<Engine> open(const OpenRequest& request) override {
    return std::make_unique<NullEngine>(request.depth);
  }
};

}  // namespace

std::unique_ptr<Directory> open_null_directory() { return std::make_unique<NullDirectory>(); }

}  // namespace nfsordma::engine
