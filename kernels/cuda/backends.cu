#include "kernels/cuda/backends.h"
#include "kernels/cuda/platform.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/special_backends.h"
#include "kernels/gpu/backend.h"
#include "kernels/gpu/transposed_inputs.h"

namespace muster::kernels::cuda {
namespace {

// Only the driver knows which of the program's builds can run on a device, or be compiled for it.
Status FindCode(const char* gpu, int architecture) {
  const std::string name = Concat("sm_", architecture);
  if (architecture < 80) return gpu::NoCodeFor(gpu, name, "the kernels need sm_80 or later");
  cudaFuncAttributes attributes = {};
  const cudaError_t error = cudaFuncGetAttributes(
      &attributes, gpu::Entry<gpu::AnyTarget, gpu::ResetScales<Platform<Ptx>>>);
  const Status status = gpu::Check(error, "loading the kernels");
  switch (error) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return gpu::NoCodeFor(gpu, name,
                            Concat("build it with -DCMAKE_CUDA_ARCHITECTURES=", architecture));
    default:
      return status;
  }
}

// The fp8 matmul by the architecture's own instructions. Null if it has none, or if this version of
// CUDA cannot compile them; cmake/Cuda.cmake has the same list.
std::unique_ptr<Backend> MakeOwnFp8Backend(const gpu::Stream& queue, int architecture) {
  if (architecture == 89) return MakeQmmaBackend(queue, architecture);
  if (architecture == 90) return MakeWgmmaBackend(queue);
#if CUDART_VERSION >= 12080
  if (architecture == 100) return MakeTcgen05Backend(queue);
  if (architecture / 10 == 12) return MakeQmmaBackend(queue, architecture);
#endif
#if CUDART_VERSION >= 12090
  if (architecture == 103) return MakeTcgen05Backend(queue);
#endif
  return nullptr;
}

}  // namespace

Status Open(Backends& backends, void* stream) {
  int device = 0;
  cudaDeviceProp properties = {};
  Status status = gpu::FindDevice(device);
  if (status.ok())
    status = gpu::Check(cudaGetDeviceProperties(&properties, device), "asking about the GPU");
  if (!status.ok()) return status;
  const int architecture = 10 * properties.major + properties.minor;
  if (status = FindCode(properties.name, architecture); !status.ok()) return status;
  const gpu::Stream queue(stream, properties.multiProcessorCount);
  using Kind = gpu::WithTransposedInputs<gpu::GpuBackend<Platform<Ptx>, gpu::Stream>>;
  backends.push_back(std::make_unique<Kind>("cuda", queue));
  if (auto own = MakeOwnFp8Backend(queue, architecture)) backends.push_back(std::move(own));
  if (architecture >= 89) backends.push_back(MakeCublasLtBackend(queue, architecture));
  return {};
}

}  // namespace muster::kernels::cuda
