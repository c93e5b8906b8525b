// Only for the compilers of CUDA and HIP. emulated/queue.h mirrors it.

#ifndef MUSTER_KERNELS_GPU_STREAM_H_
#define MUSTER_KERNELS_GPU_STREAM_H_

#include <algorithm>
#include <chrono>
#include <thread>
#include <type_traits>
#include <utility>

#include "kernels/device.h"
#include "kernels/gpu/pages.h"
#include "kernels/gpu/runtime.h"
#include "kernels/matrix.h"

namespace muster::kernels::gpu {

// One stream of the current device.
class Stream : public Device {
 public:
  static constexpr bool kEmulated = false;

  Stream(void* stream, int multiprocessors)
      : stream_(static_cast<MUSTER_RUNTIME(Stream_t)>(stream)), multiprocessors_(multiprocessors) {}

  MUSTER_RUNTIME(Stream_t) handle() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }

  template <typename Kernel, typename Target = AnyTarget>
  Status Launch(const Kernel& kernel, int64_t blocks) const {
    using Shared = typename Kernel::Shared;
    constexpr size_t kBytes = std::is_empty_v<Shared> ? 0 : sizeof(Shared);
    if (blocks == 0) return {};
    if (blocks > UINT32_MAX) {
      return {Status::Code::kUnimplemented, "that is too large for one launch; split it by rows"};
    }
    if constexpr (kBytes > 48 << 10) {
      const auto error = MUSTER_RUNTIME(FuncSetAttribute)(
          Entry<Target, Kernel>, MUSTER_RUNTIME(FuncAttributeMaxDynamicSharedMemorySize), kBytes);
      if (Status status = Check(error, "reserving shared memory"); !status.ok()) return status;
    }
    const dim3 grid(std::min<int64_t>(blocks, kGridWidth), CeilDiv(blocks, kGridWidth));
    Entry<Target>
        <<<grid, Kernel::kThreads, kBytes, stream_>>>(kernel, static_cast<uint32_t>(blocks));
    return Check(MUSTER_RUNTIME(GetLastError)(), "launching a kernel");
  }

  Status Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const override {
    void* data = nullptr;
    const Status status = Check(MUSTER_RUNTIME(Malloc)(&data, bytes), "allocating");
    memory.reset(static_cast<std::byte*>(data),
                 [](std::byte* own) { static_cast<void>(MUSTER_RUNTIME(Free)(own)); });
    return status;
  }

  // For the work that is queued while the pointer lives. Unlike Allocate, it may be captured.
  Status AllocateScratch(size_t bytes, std::shared_ptr<std::byte>& memory) const {
    void* data = nullptr;
    const Status status = Check(MUSTER_RUNTIME(MallocAsync)(&data, bytes, stream_), "allocating");
    if (!status.ok()) return status;
    memory.reset(static_cast<std::byte*>(data), [stream = stream_](std::byte* own) {
      static_cast<void>(MUSTER_RUNTIME(FreeAsync)(own, stream));
    });
    return {};
  }

  Status CopyIn(std::byte* to, const std::byte* host, size_t bytes) const override {
    return Copy(to, host, bytes, MUSTER_RUNTIME(MemcpyHostToDevice));
  }

  Status CopyOut(std::byte* host, const std::byte* from, size_t bytes) const override {
    return Copy(host, from, bytes, MUSTER_RUNTIME(MemcpyDeviceToHost));
  }

  Status Synchronize() const override {
    return Check(MUSTER_RUNTIME(StreamSynchronize)(stream_), "running");
  }

  Abilities abilities() const override {
    return {.page_bytes = Pages::Granularity(), .other_stream = true, .graphs = true};
  }

  Status Map(size_t bytes, std::span<const Range> backed,
             std::shared_ptr<std::byte>& memory) const override {
    return MapPages(bytes, backed, memory);
  }

  Status RunOnOtherStream(std::span<const Transfer> first, const Work& work) const override {
    return OnNewStream([&] {
      const auto pause = [](void*) { std::this_thread::sleep_for(kPause); };
      Status status = Check(MUSTER_RUNTIME(LaunchHostFunc)(stream_, pause, nullptr), "pausing");
      status.Update(QueueCopies(first));
      return status.ok() ? work() : status;
    });
  }

  Status RunInGraph(std::span<const Transfer> first, const Work& work) const override {
    return OnNewStream([&] {
      MUSTER_RUNTIME(GraphExec_t) graph = nullptr;
      Status status = Capture(work, graph);
      status.Update(AwaitDevice());
      for (int replay = 0; replay < 2 && status.ok(); ++replay) {
        status = QueueCopies(first);
        status.Update(Check(MUSTER_RUNTIME(GraphLaunch)(graph, stream_), "launching a graph"));
        status.Update(Synchronize());
      }
      if (graph != nullptr) static_cast<void>(MUSTER_RUNTIME(GraphExecDestroy)(graph));
      return status;
    });
  }

 private:
  static constexpr std::chrono::milliseconds kPause{50};

  static Status AwaitDevice() { return Check(MUSTER_RUNTIME(DeviceSynchronize)(), "running"); }

  Status OnNewStream(const Work& work) const {
    MUSTER_RUNTIME(Stream_t) own = nullptr;
    Status status =
        Check(MUSTER_RUNTIME(StreamCreateWithFlags)(&own, MUSTER_RUNTIME(StreamNonBlocking)),
              "making a stream");
    if (!status.ok()) return status;
    const auto earlier = std::exchange(stream_, own);
    status = work();
    status.Update(AwaitDevice());
    stream_ = earlier;
    static_cast<void>(MUSTER_RUNTIME(StreamDestroy)(own));
    return status;
  }

  // The global mode is the strictest, and the one in which PyTorch captures.
  Status Capture(const Work& work, MUSTER_RUNTIME(GraphExec_t) & launchable) const {
    constexpr const char* kDoing = "capturing a graph";
    Status status =
        Check(MUSTER_RUNTIME(StreamBeginCapture)(stream_, MUSTER_RUNTIME(StreamCaptureModeGlobal)),
              kDoing);
    if (!status.ok()) return status;
    status = work();
    MUSTER_RUNTIME(Graph_t) graph = nullptr;
    status.Update(Check(MUSTER_RUNTIME(StreamEndCapture)(stream_, &graph), kDoing));
    if (status.ok()) {
      status = Check(MUSTER_RUNTIME(GraphInstantiateWithFlags)(&launchable, graph, 0), kDoing);
    }
    if (graph != nullptr) static_cast<void>(MUSTER_RUNTIME(GraphDestroy)(graph));
    return status;
  }

  Status QueueCopies(std::span<const Transfer> transfers) const {
    Status status;
    for (const auto& [to, from, bytes] : transfers) {
      status.Update(QueueCopy(to, from, bytes, MUSTER_RUNTIME(MemcpyDeviceToDevice)));
    }
    return status;
  }

  Status QueueCopy(void* to, const void* from, size_t bytes,
                   MUSTER_RUNTIME(MemcpyKind) kind) const {
    return Check(MUSTER_RUNTIME(MemcpyAsync)(to, from, bytes, kind, stream_), "copying");
  }

  Status Copy(void* to, const void* from, size_t bytes, MUSTER_RUNTIME(MemcpyKind) kind) const {
    Status status = QueueCopy(to, from, bytes, kind);
    status.Update(Synchronize());
    return status;
  }

  mutable MUSTER_RUNTIME(Stream_t) stream_;  // Another while the validation asks for one.
  int multiprocessors_;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_STREAM_H_
