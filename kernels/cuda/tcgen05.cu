// Compiled for sm_100a and sm_103a alone.

#include "kernels/cuda/blackwell.h"
#include "kernels/cuda/platform.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/special_backends.h"
#include "kernels/cuda/tcgen05_matmul.h"
#include "kernels/gpu/transposed_inputs.h"

namespace muster::kernels::cuda {

std::unique_ptr<Backend> MakeTcgen05Backend(const gpu::Stream& stream) {
  using Kind = gpu::WithTransposedInputs<Tcgen05Backend<Platform<Ptx>, Blackwell, gpu::Stream>>;
  return std::make_unique<Kind>("cuda-tcgen05", stream);
}

}  // namespace muster::kernels::cuda
