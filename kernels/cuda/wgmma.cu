// Compiled for sm_90a alone.

#include "kernels/cuda/hopper.h"
#include "kernels/cuda/platform.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/special_backends.h"
#include "kernels/cuda/wgmma_matmul.h"
#include "kernels/gpu/transposed_inputs.h"

namespace muster::kernels::cuda {

std::unique_ptr<Backend> MakeWgmmaBackend(const gpu::Stream& stream) {
  using Kind = gpu::WithTransposedInputs<WgmmaBackend<Platform<Ptx>, Hopper, gpu::Stream>>;
  return std::make_unique<Kind>("cuda-wgmma", stream);
}

}  // namespace muster::kernels::cuda
