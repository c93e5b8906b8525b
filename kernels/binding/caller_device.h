#ifndef MUSTER_KERNELS_BINDING_CALLER_DEVICE_H_
#define MUSTER_KERNELS_BINDING_CALLER_DEVICE_H_

#include "kernels/binding/request.h"
#include "kernels/device.h"

namespace muster::kernels::binding {

// Memory that the caller owns, even on the host, so that a tensor stays valid for as long as its
// kernel or a traceback holds it. Tensors are rows of bytes. It calls back for:
//
//   allocate            Sets the `data` of the one tensor, to a multiple of 256.
//   adopt               Takes the first tensor, which is mapped here. The `data` of the second is
//                       a share in it, for muster_kernels_release.
//   free                Forgets either.
//   copy_in, copy_out   From the second tensor to the first, one of which is in the host's memory.
//   synchronize
//   other_stream, graph The next "run" is launched so, after the copies between these pairs.
class CallerDevice : public Device {
 public:
  // Reads the flags `host`, `streams` and `graphs`.
  explicit CallerDevice(const Request& request) : request_(request) {}

  Status Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const override;
  Status CopyIn(std::byte* to, const std::byte* host, size_t bytes) const override;
  Status CopyOut(std::byte* host, const std::byte* from, size_t bytes) const override;
  Status Synchronize() const override { return Ask("synchronize", {}); }

  Abilities abilities() const override;
  // Off the host, all of it is backed: far rows are then reached, but nothing faults.
  Status Map(size_t bytes, std::span<const Range> backed,
             std::shared_ptr<std::byte>& memory) const override;
  Status RunOnOtherStream(std::span<const Transfer> first, const Work& work) const override {
    return Launch("other_stream", first, work);
  }
  Status RunInGraph(std::span<const Transfer> first, const Work& work) const override {
    return Launch("graph", first, work);
  }

 private:
  Status Ask(const char* operation, std::span<MusterTensor> tensors) const;
  Status Launch(const char* how, std::span<const Transfer> first, const Work& work) const;
  std::shared_ptr<std::byte> FreedByCaller(MusterTensor memory) const;

  const Request& request_;
};

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_CALLER_DEVICE_H_
