#ifndef MUSTER_KERNELS_GPU_TRANSPOSED_INPUTS_H_
#define MUSTER_KERNELS_GPU_TRANSPOSED_INPUTS_H_

#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/backend.h"
#include "kernels/gpu/inputs_of.h"
#include "kernels/gpu/platform.h"

namespace muster::kernels::gpu {

// A block turns one square through shared memory. `Owner` keeps apart the copies of this kernel in
// files that are compiled for different architectures.
template <typename P, typename Owner>
struct Transpose {
  static constexpr int kThreads = 256;
  static constexpr int kSide = 32;

  struct Shared {
    uint32_t square[kSide][kSide + 1];
  };

  int64_t Blocks() const { return CeilDiv(in.rows, kSide) * CeilDiv(in.cols, kSide); }

  template <typename Element>
  MUSTER_DEVICE void Turn(Shared& shared) const {
    const auto across = static_cast<uint32_t>(CeilDiv(in.cols, kSide));
    const int64_t top = int64_t{P::Block() / across} * kSide;
    const int64_t left = int64_t{P::Block() % across} * kSide;
    const int own = P::Thread() % kSide;
    for (int i = P::Thread() / kSide; i < kSide; i += kThreads / kSide) {
      if (top + i >= in.rows || left + own >= in.cols) continue;
      shared.square[own][i] =
          reinterpret_cast<const Element*>(in.data)[(top + i) * in.stride + left + own];
    }
    P::SyncBlock();
    for (int i = P::Thread() / kSide; i < kSide; i += kThreads / kSide) {
      if (left + i >= in.cols || top + own >= in.rows) continue;
      reinterpret_cast<Element*>(out)[(left + i) * out_stride + top + own] = shared.square[i][own];
    }
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    if (element_bytes == 1) Turn<uint8_t>(shared);
    if (element_bytes == 2) Turn<uint16_t>(shared);
    if (element_bytes == 4) Turn<uint32_t>(shared);
  }

  Matrix<const std::byte> in;  // Its sizes and its stride are in elements.
  std::byte* out;
  int64_t out_stride;
  int64_t element_bytes;
};

// Lets a QueueBackend take column-major inputs. Each is first turned into scratch memory, so the
// kernels, whose loads are wide and run along K, know only one layout.
template <typename Base>
class WithTransposedInputs : public Base {
 public:
  using Base::Base;

  Limits limits() const override {
    Limits limits = Base::limits();
    limits.column_major = true;
    return limits;
  }

 protected:
  using Base::Execute;
  Status Execute(const CastToFp8Args& args) const override { return Turned(args); }
  Status Execute(const CastFromFp8Args& args) const override { return Turned(args); }
  Status Execute(const QuantizeFp8Args& args) const override { return Turned(args); }
  Status Execute(const QuantizeMxArgs& args) const override { return Turned(args); }
  Status Execute(const CastTransposeArgs& args) const override { return Turned(args); }
  Status Execute(const QuantizeInt4Args& args) const override { return Turned(args); }
  Status Execute(const PackInt4Args& args) const override { return Turned(args); }
  Status Execute(const UnpackInt4Args& args) const override { return Turned(args); }
  Status Execute(const Fp8MatmulArgs& args) const override { return Turned(args); }
  Status Execute(const W4a16MatmulArgs& args) const override { return Turned(args); }
  Status Execute(const W4a8MatmulArgs& args) const override { return Turned(args); }
  Status Execute(const QuantizeBlocksArgs& args) const override { return Turned(args); }
  Status Execute(const BlockMatmulArgs& args) const override { return Turned(args); }
  Status Execute(const GroupedMatmulArgs& args) const override { return Turned(args); }

 private:
  template <typename Args>
  Status Turned(Args args) const {
    Status status;
    std::vector<std::shared_ptr<std::byte>> scratch;
    ForEachInput(args, [&](auto& view) {
      if (view.column_major && status.ok()) status = Turn(view, scratch.emplace_back());
    });
    return status.ok() ? Base::Execute(args) : status;
  }

  template <typename View>
  Status Turn(View& view, std::shared_ptr<std::byte>& scratch) const {
    int64_t bytes = sizeof(*view.data);
    if constexpr (std::is_same_v<View, FloatsIn>) bytes = SizeOf(view.type);
    const Matrix<const std::byte> in = {reinterpret_cast<const std::byte*>(view.data), view.cols,
                                        view.rows, view.stride};
    view.column_major = false;
    view.stride = RoundUp(view.cols, kOperandAlignment);
    if (view.empty()) return {};
    Status status = this->queue_.AllocateScratch(view.rows * view.stride * bytes, scratch);
    if (!status.ok()) return status;
    view.data = reinterpret_cast<decltype(view.data)>(scratch.get());
    const Transpose<typename Base::Instructions, Base> kernel = {in, scratch.get(), view.stride,
                                                                 bytes};
    return this->queue_.Launch(kernel, kernel.Blocks());
  }
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_TRANSPOSED_INPUTS_H_
