#ifndef MUSTER_KERNELS_DEVICE_H_
#define MUSTER_KERNELS_DEVICE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "kernels/status.h"

namespace muster::kernels {

// Memory that is not the host's, and the queue of work on it.
class Device {
 public:
  virtual ~Device() = default;

  // The memory is aligned to 256 bytes, and is freed with the last copy of the pointer.
  virtual Status Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const = 0;

  // These return when they, and all work before them, are done.
  virtual Status CopyIn(std::byte* to, const std::byte* host, size_t bytes) const = 0;
  virtual Status CopyOut(std::byte* host, const std::byte* from, size_t bytes) const = 0;
  virtual Status Synchronize() const = 0;

  // The rest is optional. A case that needs what a device does not claim here is skipped.
  struct Abilities {
    size_t page_bytes = 0;  // Map's unit, a power of two from 256; zero if there is no Map.
    bool other_stream = false;
    bool graphs = false;
  };
  virtual Abilities abilities() const { return {}; }

  struct Range {
    size_t offset;
    size_t bytes;
  };
  // Like Allocate, but only the ranges are backed by memory, and touching any other byte is a
  // fault. `bytes` may be far more than the device has. All are whole pages, and the ranges are in
  // order and do not overlap. kUnimplemented, as when addresses run out, skips the case.
  virtual Status Map(size_t /*bytes*/, std::span<const Range> /*backed*/,
                     std::shared_ptr<std::byte>& /*memory*/) const {
    return {Status::Code::kUnimplemented, "its device cannot map pages"};
  }

  // From one place in the device's memory to another. Until these are done, a call's inputs hold
  // zeros, and they overwrite its outputs: so work that does not wait for them is lost.
  struct Transfer {
    std::byte* to;
    const std::byte* from;
    size_t bytes;
  };
  // Calls the backend, which queues its work on the device's current stream.
  using Work = std::function<Status()>;

  // Makes a new stream current, which the default one does not wait for. Queues on it a pause, long
  // enough for work on any other stream to overtake it, and the copies, and then calls `work`.
  // Returns when every stream is done, with the earlier stream current again.
  virtual Status RunOnOtherStream(std::span<const Transfer> /*first*/, const Work& /*work*/) const {
    return {Status::Code::kUnimplemented, "its device has no other stream"};
  }

  // Captures `work` in a graph, on a new stream, and waits for whatever escaped the capture. Then
  // does the copies and launches the graph, twice over, and returns when that is done. Fails if
  // `work` breaks the capture, as by waiting for the device. It has run once before, uncaptured.
  virtual Status RunInGraph(std::span<const Transfer> /*first*/, const Work& /*work*/) const {
    return {Status::Code::kUnimplemented, "its device cannot capture a graph"};
  }
};

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_DEVICE_H_
