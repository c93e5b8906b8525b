// Makes muster-kernels-cuda find a GPU where there is none, through the linker's --wrap.
// STAND_IN_SM gives its architecture, and STAND_IN_ERROR what loading a kernel returns. All else
// still fails.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

namespace {

int Setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : std::atoi(text);
}

}  // namespace

extern "C" {

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  std::snprintf(properties->name, sizeof properties->name, "Stand-in");
  properties->major = Setting("STAND_IN_SM") / 10;
  properties->minor = Setting("STAND_IN_SM") % 10;
  return cudaSuccess;
}

// Its name in CUDA 12.
cudaError_t __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int device) {
  return __wrap_cudaGetDeviceProperties(properties, device);
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/,
                                         const void* /*kernel*/) {
  return static_cast<cudaError_t>(Setting("STAND_IN_ERROR"));
}
}
