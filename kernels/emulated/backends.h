#ifndef MUSTER_KERNELS_EMULATED_BACKENDS_H_
#define MUSTER_KERNELS_EMULATED_BACKENDS_H_

#include "kernels/backend.h"

namespace muster::kernels::emulated {

// Adds the CUDA and HIP backends' own kernels, run on this CPU: emulated-sm_80, -sm_89, -sm_90,
// -sm_100, -sm_120, -gfx942, -gfx950 and -other_amd. Each is followed by the architecture's own fp8
// matmul, if it has one, such as emulated-sm_90-wgmma. That checks their indexing and their
// barriers, and says nothing about the hardware.
Status Open(Backends& backends);

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_BACKENDS_H_
