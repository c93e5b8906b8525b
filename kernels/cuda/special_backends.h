// The backends that are compiled apart from the default one.

#ifndef MUSTER_KERNELS_CUDA_SPECIAL_BACKENDS_H_
#define MUSTER_KERNELS_CUDA_SPECIAL_BACKENDS_H_

#include "kernels/backend.h"
#include "kernels/gpu/stream.h"

namespace muster::kernels::cuda {

std::unique_ptr<Backend> MakeWgmmaBackend(const gpu::Stream& stream);
// `architecture` is as in 89.
std::unique_ptr<Backend> MakeQmmaBackend(const gpu::Stream& stream, int architecture);
// Only from CUDA 12.8.
std::unique_ptr<Backend> MakeTcgen05Backend(const gpu::Stream& stream);
// If the library cannot start, each of the backend's calls fails, and says why.
std::unique_ptr<Backend> MakeCublasLtBackend(const gpu::Stream& stream, int architecture);

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_SPECIAL_BACKENDS_H_
