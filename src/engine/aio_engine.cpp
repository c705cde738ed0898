#include <libaio.h>

#include <algorithm>

#include "engine/kernel_engine.h"

namespace nfsordma::engine {
namespace {

io_context_t make_context(unsigned depth) {
  io_context_t context = nullptr;
  check_negated(::io_setup(static_cast<int>(depth), &context), "set up libaio (is fs.aio-max-nr too low?)");
  return context;
}

class AioEngine final : public KernelEngine {
 public:
  AioEngine(Fd opened, const OpenRequest& request)
      : KernelEngine("libaio", std::move(opened), request.name),
        blocks_(request.depth),
        events_(request.depth),
        context_(make_context(request.depth)) {
    queued_.reserve(request.depth);
    refused_.reserve(request.depth);
    if (!request.direct && request.depth > 1) {
      add_note("libaio does buffered I/O one request at a time, whatever the depth.");
    }
  }

  void queue(const Request& request) override {
    iocb& block = blocks_[request.slot];
    const auto prepare = request.op == Op::read ? ::io_prep_pread : ::io_prep_pwrite;
    prepare(&block, file(), request.buffer.data(), request.buffer.size(), static_cast<std::int64_t>(request.offset));
    queued_.push_back(&block);
  }

  void flush() override {
    while (!queued_.empty()) {
      const int taken = ::io_submit(context_.get(), std::ssize(queued_), queued_.data());
      if (taken == 0 || taken == -EAGAIN || taken == -EINTR) {
        return;
      }
      if (taken < 0) {
        refused_.push_back({slot_of(queued_.front()), taken});
      }
      queued_.erase(queued_.begin(), queued_.begin() + std::max(taken, 1));
    }
  }

  std::size_t reap(std::span<Completion> space) override {
    flush();
    if (!refused_.empty()) {
      space.front() = refused_.back();
      refused_.pop_back();
      return 1;
    }
    timespec timeout{.tv_sec = 0, .tv_nsec = reap_timeout.count()};
    const int result =
        ::io_getevents(context_.get(), 1, std::min(std::ssize(space), std::ssize(events_)), events_.data(), &timeout);
    const auto count =
        static_cast<std::size_t>(check_negated(result == -EINTR ? 0 : result, "wait for I/O through libaio"));
    for (std::size_t index = 0; index < count; ++index) {
      space[index] = {slot_of(events_[index].obj), static_cast<std::int32_t>(events_[index].res)};
    }
    return count;
  }

 private:
  std::uint32_t slot_of(const iocb* block) const { return static_cast<std::uint32_t>(block - blocks_.data()); }

  std::vector<iocb> blocks_;
  std::vector<io_event> events_;
  std::vector<iocb*> queued_;
  std::vector<Completion> refused_;
  Handle<io_context, ::io_destroy> context_;
};

}  // namespace

std::unique_ptr<KernelEngine> open_aio_engine(Fd file, const OpenRequest& request) {
  return std::make_unique<AioEngine>(std::move(file), request);
}

}  // namespace nfsordma::engine
