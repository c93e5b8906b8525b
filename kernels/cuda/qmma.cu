// Compiled for sm_89 and sm_120 alone.

#include "kernels/cuda/ptx.h"
#include "kernels/cuda/qmma_matmul.h"
#include "kernels/cuda/special_backends.h"
#include "kernels/gpu/transposed_inputs.h"

namespace muster::kernels::cuda {

std::unique_ptr<Backend> MakeQmmaBackend(const gpu::Stream& stream, int architecture) {
  using Kind = gpu::WithTransposedInputs<QmmaBackend<Ptx, gpu::Stream>>;
  return std::make_unique<Kind>("cuda-qmma", stream, architecture);
}

}  // namespace muster::kernels::cuda
