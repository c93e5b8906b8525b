#ifndef MUSTER_KERNELS_CUDA_QMMA_MATMUL_H_
#define MUSTER_KERNELS_CUDA_QMMA_MATMUL_H_

#include <utility>

#include "kernels/cuda/platform.h"
#include "kernels/gpu/backend.h"

namespace muster::kernels::cuda {

// For sm_89 and sm_120, whose mma.sync takes fp8 as it is: QMMA in the disassembly. sm_89's keeps
// only 13 fraction bits, so each instruction starts from zero, and its sums are added in f32.
template <typename Ptx>
struct QmmaPlatform : Platform<Ptx> {
  template <Fp8Format kFirst, Fp8Format kSecond>
  MUSTER_DEVICE static void MmaFp8(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                   float (&sums)[2][4]) {
    float own[2][4] = {};
    Platform<Ptx>::template Tile<Ptx::template MmaFp8<kFirst, kSecond>>(first, second, own);
    MUSTER_UNROLL
    for (int i = 0; i < 8; ++i) sums[i / 4][i % 4] += own[i / 4][i % 4];
  }
};

template <typename Ptx, typename Queue>
class QmmaBackend : public gpu::Fp8MatmulBackend<QmmaPlatform<Ptx>, Queue> {
  using P = QmmaPlatform<Ptx>;

 public:
  // `architecture` is as in 89.
  QmmaBackend(std::string name, Queue queue, int architecture)
      : gpu::Fp8MatmulBackend<P, Queue>(std::move(name), std::move(queue)),
        narrow_(architecture == 89) {}

  Accumulation accumulation(Operation /*operation*/) const override {
    if (!narrow_) return P::Accumulates();
    return {"ada_fp8_32", "sm_89's fp8 instruction, promoted to f32 every time",
            [](int64_t k) {
              return TruncationError(k, /*at_once=*/16, /*fraction_bits=*/13, /*interval=*/32);
            },
            Subnormals::kAsLeastNormal};
  }

 protected:
  using Backend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    return gpu::LaunchFp8Matmul<P>(this->queue_, args);
  }

 private:
  bool narrow_;
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_QMMA_MATMUL_H_
