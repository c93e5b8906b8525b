#ifndef MUSTER_KERNELS_GPU_BACKEND_H_
#define MUSTER_KERNELS_GPU_BACKEND_H_

#include <bit>
#include <utility>

#include "kernels/backend.h"
#include "kernels/concat.h"
#include "kernels/gpu/block_matmul.h"
#include "kernels/gpu/block_quantize.h"
#include "kernels/gpu/cast_transpose.h"
#include "kernels/gpu/fp8_matmul.h"
#include "kernels/gpu/int4_matmul.h"
#include "kernels/gpu/scales.h"

namespace muster::kernels::gpu {

// What all backends on one platform share. `Queue` is a Device with Launch(kernel, blocks).
template <typename P, typename Queue>
class QueueBackend : public Backend {
 public:
  QueueBackend(std::string name, Queue queue) : queue_(std::move(queue)), name_(std::move(name)) {}

  std::string Name() const override { return name_; }
  const Device* device() const override { return &queue_; }
  Alignments alignments() const override { return {.operands = kOperandAlignment}; }
  bool emulated() const override { return Queue::kEmulated; }

  std::optional<std::string> Lacks(const Needs& needs) const override {
    for (const Fp8Format format : needs.formats) {
      if (needs.operation == Operation::kFp8Matmul && IsFnuz(format) != IsFnuz(P::kE4m3)) {
        return Concat("its matrix unit takes only ", Spec(P::kE4m3).name, " and ",
                      Spec(P::kE5m2).name);
      }
    }
    return std::nullopt;
  }

 protected:
  using Instructions = P;

  Queue queue_;

 private:
  std::string name_;
};

// A backend that has nothing but a kernel for the fp8 matmul.
template <typename P, typename Queue>
class Fp8MatmulBackend : public QueueBackend<P, Queue> {
 public:
  using QueueBackend<P, Queue>::QueueBackend;

  bool Implements(Operation operation) const override { return operation == Operation::kFp8Matmul; }
};

// The kernels of this folder.
template <typename P, typename Queue>
class GpuBackend : public QueueBackend<P, Queue> {
 public:
  using QueueBackend<P, Queue>::QueueBackend;

  bool Implements(Operation operation) const override {
    return operation <= Operation::kGroupedMatmul;
  }

  Accumulation accumulation(Operation operation) const override {
    return operation == Operation::kW4a8Matmul ? kInt32Accumulation : P::Accumulates();
  }

 protected:
  using QueueBackend<P, Queue>::queue_;
  using Backend::Execute;

  Status Execute(const CastToFp8Args& args) const override {
    return queue_.Launch(CastToFp8<P>{Fp8Codec(args.format, args.overflow), args.in, args.out, {}},
                         Chunk<P>::Blocks(args.in));
  }

  Status Execute(const CastFromFp8Args& args) const override {
    return queue_.Launch(CastFromFp8<P>{Fp8Codec(args.format), args.in, args.out},
                         Chunk<P>::Blocks(args.in));
  }

  Status Execute(const QuantizeFp8Args& args) const override {
    const Fp8Codec codec(args.format);
    const int64_t blocks = Chunk<P>::Blocks(args.in);
    Status status = queue_.Launch(ResetScales<P>{args.scales, ScaleFor(codec, 0)},
                                  CeilDiv(std::ssize(args.scales), ResetScales<P>::kThreads));
    status.Update(queue_.Launch(RaiseScales<P>{codec, args.in, args.scales}, blocks));
    status.Update(queue_.Launch(CastToFp8<P>{codec, args.in, args.codes, args.scales}, blocks));
    return status;
  }

  Status Execute(const QuantizeMxArgs& args) const override {
    return queue_.Launch(QuantizeMx<P>{Fp8Codec(args.format), args}, Chunk<P>::Blocks(args.in));
  }

  Status Execute(const CastTransposeArgs& args) const override {
    return Launch(CastTranspose<P>{Fp8Codec(args.format), args});
  }

  Status Execute(const QuantizeInt4Args& args) const override {
    return queue_.Launch(QuantizeInt4<P>{args}, Chunk<P>::Blocks(args.weights));
  }

  Status Execute(const PackInt4Args& args) const override {
    return queue_.Launch(PackInt4<P>{args}, Chunk<P>::Blocks(args.packed));
  }

  Status Execute(const UnpackInt4Args& args) const override {
    return queue_.Launch(UnpackInt4<P>{args}, Chunk<P>::Blocks(args.packed));
  }

  Status Execute(const Fp8MatmulArgs& args) const override {
    return LaunchFp8Matmul<P>(queue_, args);
  }

  Status Execute(const W4a16MatmulArgs& args) const override { return MultiplyInt4(args); }
  Status Execute(const W4a8MatmulArgs& args) const override { return MultiplyInt4(args); }

  Status Execute(const QuantizeBlocksArgs& args) const override {
    return Launch(QuantizeBlocks<P>(args));
  }

  Status Execute(const BlockMatmulArgs& args) const override {
    return Launch(BlockMatmul<P>(args));
  }

  Status Execute(const GroupedMatmulArgs& args) const override {
    return args.ends.empty() ? Status() : Launch(BlockMatmul<P>(args));
  }

 private:
  template <typename Kernel>
  Status Launch(const Kernel& kernel) const {
    return queue_.Launch(kernel, kernel.Blocks());
  }

  template <typename Args>
  Status MultiplyInt4(const Args& args) const {
    const int shift = std::countr_zero(static_cast<uint64_t>(args.b.group_size));
    const bool split = args.out.rows <= kTile;
    if (args.b.group_size >= 128) {
      return split ? Launch(Int4Matmul<P, Args, 128, true>{args, shift})
                   : Launch(Int4Matmul<P, Args, 128, false>{args, shift});
    }
    return split ? Launch(Int4Matmul<P, Args, 32, true>{args, shift})
                 : Launch(Int4Matmul<P, Args, 32, false>{args, shift});
  }
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_BACKEND_H_
