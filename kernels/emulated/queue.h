#ifndef MUSTER_KERNELS_EMULATED_QUEUE_H_
#define MUSTER_KERNELS_EMULATED_QUEUE_H_

#include <vector>

#include "kernels/device.h"
#include "kernels/emulated/machine.h"

namespace muster::kernels::emulated {

// Mirrors gpu::Stream. The default stream runs its work at once. Any other holds its work back
// until it is waited for, so that what was launched on the wrong stream always overtakes it.
class Queue : public Device {
 public:
  static constexpr bool kEmulated = true;

  explicit Queue(Architecture architecture) : architecture_(architecture) {}

  // So few that small shapes give a resident block several tiles.
  int multiprocessors() const { return 2; }

  template <typename Kernel>
  Status Launch(const Kernel& kernel, int64_t blocks) const {
    using Shared = typename Kernel::Shared;
    return Submit([kernel, blocks, architecture = architecture_] {
      // For each kernel, so that the second run of a case takes the other order.
      static thread_local bool backwards = false;
      backwards = !backwards;
      return RunGrid({architecture, blocks, Kernel::kThreads, sizeof(Shared), backwards},
                     [&](std::byte* shared) { kernel.Run(*reinterpret_cast<Shared*>(shared)); });
    });
  }

  Status Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const override;
  Status AllocateScratch(size_t bytes, std::shared_ptr<std::byte>& memory) const;
  Status CopyIn(std::byte* to, const std::byte* host, size_t bytes) const override;
  Status CopyOut(std::byte* host, const std::byte* from, size_t bytes) const override;
  Status Synchronize() const override;

  Abilities abilities() const override;
  Status Map(size_t bytes, std::span<const Range> backed,
             std::shared_ptr<std::byte>& memory) const override;
  Status RunOnOtherStream(std::span<const Transfer> first, const Work& work) const override;
  Status RunInGraph(std::span<const Transfer> first, const Work& work) const override;

 private:
  struct Stream {
    enum class Kind : uint8_t { kDefault, kOther, kCapturing } kind = Kind::kDefault;
    std::vector<Work> held = {};
    Status capture = {};
  };

  Status Submit(Work work) const;
  // As on a GPU, this spoils the capture even if the caller ignores the error.
  Status ForbidInCapture(const char* doing) const;

  Architecture architecture_;
  mutable Stream current_;
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_QUEUE_H_
