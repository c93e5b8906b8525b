#include "kernels/emulated/backends.h"

#include "kernels/cuda/platform.h"
#include "kernels/cuda/qmma_matmul.h"
#include "kernels/cuda/tcgen05_matmul.h"
#include "kernels/cuda/wgmma_matmul.h"
#include "kernels/emulated/blackwell.h"
#include "kernels/emulated/cdna.h"
#include "kernels/emulated/ptx.h"
#include "kernels/gpu/transposed_inputs.h"
#include "kernels/hip/generic_platform.h"
#include "kernels/hip/platform.h"

namespace muster::kernels::emulated {
namespace {

template <typename Kind, typename... More>
void Add(Backends& backends, const std::string& name, Architecture architecture, More... more) {
  backends.push_back(std::make_unique<gpu::WithTransposedInputs<Kind>>(
      "emulated-" + name, Queue(architecture), more...));
}

}  // namespace

Status Open(Backends& backends) {
  using Nvidia = cuda::Platform<Ptx>;
  using Cuda = gpu::GpuBackend<Nvidia, Queue>;
  using Qmma = cuda::QmmaBackend<Ptx, Queue>;
  Add<Cuda>(backends, "sm_80", kSm80);
  Add<Cuda>(backends, "sm_89", kSm89);
  Add<Qmma>(backends, "sm_89-qmma", kSm89, 89);
  Add<Cuda>(backends, "sm_90", kSm90);
  Add<cuda::WgmmaBackend<Nvidia, Hopper, Queue>>(backends, "sm_90-wgmma", kSm90);
  Add<Cuda>(backends, "sm_100", kSm100);
  Add<cuda::Tcgen05Backend<Nvidia, Blackwell, Queue>>(backends, "sm_100-tcgen05", kSm100);
  Add<Cuda>(backends, "sm_120", kSm120);
  Add<Qmma>(backends, "sm_120-qmma", kSm120, 120);
  Add<gpu::GpuBackend<hip::Platform<Cdna>, Queue>>(backends, "gfx942", kGfx942);
  Add<gpu::GpuBackend<hip::Platform<Cdna, /*kOcp=*/true>, Queue>>(backends, "gfx950", kGfx950);
  Add<gpu::GpuBackend<hip::GenericPlatform<Cdna>, Queue>>(backends, "other_amd", kOtherAmd);
  return {};
}

}  // namespace muster::kernels::emulated
