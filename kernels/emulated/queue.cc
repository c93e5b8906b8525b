#include "kernels/emulated/queue.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/concat.h"
#include "kernels/host_pages.h"
#include "kernels/matrix.h"

namespace muster::kernels::emulated {
namespace {

Status Copy(std::span<const Device::Transfer> transfers) {
  for (const auto& [to, from, bytes] : transfers) std::copy_n(from, bytes, to);
  return {};
}

Status RunAll(const std::vector<Device::Work>& works) {
  for (const Device::Work& work : works) {
    if (Status status = work(); !status.ok()) return status;
  }
  return {};
}

}  // namespace

Status Queue::Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const {
  if (Status status = ForbidInCapture("allocating"); !status.ok()) return status;
  const size_t whole = RoundUp(static_cast<int64_t>(bytes), 256);
  memory.reset(static_cast<std::byte*>(std::aligned_alloc(256, whole)), std::free);
  return memory != nullptr ? Status() : Status(Status::Code::kDevice, "out of memory");
}

Status Queue::AllocateScratch(size_t bytes, std::shared_ptr<std::byte>& memory) const {
  Status status = Queue(architecture_).Allocate(bytes, memory);
  if (!status.ok()) return status;
  // It starts as NaNs, and the stream keeps it until all that it holds has run.
  return Submit([memory, bytes] {
    std::fill_n(memory.get(), bytes, std::byte{0xff});
    return Status();
  });
}

Status Queue::CopyIn(std::byte* to, const std::byte* host, size_t bytes) const {
  Status status = Synchronize();
  if (status.ok()) std::copy_n(host, bytes, to);
  return status;
}

Status Queue::CopyOut(std::byte* host, const std::byte* from, size_t bytes) const {
  return CopyIn(host, from, bytes);
}

Status Queue::Synchronize() const {
  if (Status status = ForbidInCapture("waiting for the stream"); !status.ok()) return status;
  return RunAll(std::exchange(current_.held, {}));
}

Device::Abilities Queue::abilities() const {
  return {.page_bytes = HostPageBytes(), .other_stream = true, .graphs = true};
}

Status Queue::Map(size_t bytes, std::span<const Range> backed,
                  std::shared_ptr<std::byte>& memory) const {
  return MapHostPages(bytes, backed, memory);
}

Status Queue::RunOnOtherStream(std::span<const Transfer> first, const Work& work) const {
  Stream earlier =
      std::exchange(current_, {Stream::Kind::kOther, {[first] { return Copy(first); }}});
  Status status = work();
  status.Update(Synchronize());
  current_ = std::move(earlier);
  return status;
}

Status Queue::RunInGraph(std::span<const Transfer> first, const Work& work) const {
  Stream earlier = std::exchange(current_, {Stream::Kind::kCapturing});
  Status status = work();
  const Stream graph = std::exchange(current_, std::move(earlier));
  status.Update(graph.capture);
  for (int replay = 0; replay < 2 && status.ok(); ++replay) {
    status = Copy(first);
    status.Update(RunAll(graph.held));
  }
  return status;
}

Status Queue::Submit(Work work) const {
  if (current_.kind == Stream::Kind::kDefault) return work();
  current_.held.push_back(std::move(work));
  return {};
}

Status Queue::ForbidInCapture(const char* doing) const {
  if (current_.kind != Stream::Kind::kCapturing) return {};
  current_.capture.Update({Status::Code::kDevice, Concat(doing, " broke the capture of a graph")});
  return current_.capture;
}

}  // namespace muster::kernels::emulated
