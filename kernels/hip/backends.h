#ifndef MUSTER_KERNELS_HIP_BACKENDS_H_
#define MUSTER_KERNELS_HIP_BACKENDS_H_

#include "kernels/backend.h"

namespace muster::kernels::hip {

// Adds the backend "hip" of the current device, which works on `stream`, a hipStream_t. Its fp8
// matmul takes the fnuz formats on gfx942, and e4m3fn and e5m2 elsewhere. It fails with
// kUnimplemented unless the device's architecture was among CMAKE_HIP_ARCHITECTURES.
Status Open(Backends& backends, void* stream = nullptr);

}  // namespace muster::kernels::hip

#endif  // MUSTER_KERNELS_HIP_BACKENDS_H_
