// What CUDA and HIP spell alike. Only for their compilers.

#ifndef MUSTER_KERNELS_GPU_RUNTIME_H_
#define MUSTER_KERNELS_GPU_RUNTIME_H_

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define MUSTER_RUNTIME(name) hip##name
#define MUSTER_RUNTIME_NAME "HIP"
#define MUSTER_GRID_CONSTANT
#else
#include <cuda_runtime.h>
#define MUSTER_RUNTIME(name) cuda##name
#define MUSTER_RUNTIME_NAME "CUDA"
// Without it, taking an argument's address copies all of them to local memory.
#define MUSTER_GRID_CONSTANT __grid_constant__
#endif

#include <string>

#include "kernels/concat.h"
#include "kernels/gpu/platform.h"
#include "kernels/status.h"

namespace muster::kernels::gpu {

struct CommonInstructions {
  MUSTER_DEVICE static int Thread() { return static_cast<int>(threadIdx.x); }
  MUSTER_DEVICE static uint32_t Block() { return blockIdx.y * kGridWidth + blockIdx.x; }
  MUSTER_DEVICE static void SyncBlock() { __syncthreads(); }
  MUSTER_DEVICE static void AtomicMax(int32_t* at, int32_t value) { atomicMax(at, value); }
  MUSTER_DEVICE static float Fma(float a, float b, float c) { return fmaf(a, b, c); }

  template <int kCount>
  MUSTER_DEVICE static Words<kCount> Load(const void* from) {
    return *static_cast<const Words<kCount>*>(from);
  }
  template <int kCount>
  MUSTER_DEVICE static void Store(void* to, Words<kCount> words) {
    *static_cast<Words<kCount>*>(to) = words;
  }
};

// A file is compiled once for each architecture, and each must have every kernel. A `Target` says
// whether the one being compiled can run a stream's kernels. If not, they are left empty.
struct AnyTarget {
  static constexpr bool kBeingCompiled = true;
};

// The 1 caps registers at entry, without which setmaxnreg is ignored.
template <typename Target, typename Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, 1)
    Entry(const MUSTER_GRID_CONSTANT Kernel kernel, uint32_t blocks) {
  // A swizzled tile repeats every 1024 bytes.
  extern __shared__ __attribute__((aligned(1024))) unsigned char shared[];
  if constexpr (Target::kBeingCompiled) {
    if (CommonInstructions::Block() >= blocks) return;
    kernel.Run(*reinterpret_cast<typename Kernel::Shared*>(shared));
  }
}

inline Status Check(MUSTER_RUNTIME(Error_t) error, const char* doing) {
  if (error == MUSTER_RUNTIME(Success)) return {};
  // The runtime also keeps the error, and the next launch would report it as its own.
  static_cast<void>(MUSTER_RUNTIME(GetLastError)());
  return {Status::Code::kDevice, Concat(MUSTER_RUNTIME_NAME " error while ", doing, ": ",
                                        MUSTER_RUNTIME(GetErrorString)(error))};
}

inline Status FindDevice(int& device) {
  int count = 0;
  Status status = Check(MUSTER_RUNTIME(GetDeviceCount)(&count), "looking for a GPU");
  if (status.ok()) status = Check(MUSTER_RUNTIME(GetDevice)(&device), "looking for a GPU");
  return status;
}

// A worker looks for "holds no code for", and then lets the GPU serve unchecked.
inline Status NoCodeFor(const std::string& gpu, const std::string& architecture,
                        const std::string& advice) {
  return {Status::Code::kUnimplemented,
          Concat("this program holds no code for ", architecture, " (", gpu, "); ", advice)};
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_RUNTIME_H_
