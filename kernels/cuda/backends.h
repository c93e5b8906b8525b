#ifndef MUSTER_KERNELS_CUDA_BACKENDS_H_
#define MUSTER_KERNELS_CUDA_BACKENDS_H_

#include "kernels/backend.h"

namespace muster::kernels::cuda {

// Adds the backends of the current device, which work on `stream`, a cudaStream_t:
//
//   cuda          every operation, on sm_80 and later; the first, and the default
//   cuda-qmma     the fp8 matmul, on sm_89, sm_120 and sm_121
//   cuda-wgmma    the fp8 matmul, on sm_90
//   cuda-tcgen05  the fp8 matmul, on sm_100 and sm_103
//   cublaslt      the fp8 matmul by NVIDIA's library, on sm_89 and later
//
// It fails without a device, and with kUnimplemented if the build holds no code for it.
Status Open(Backends& backends, void* stream = nullptr);

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_BACKENDS_H_
