#include <string>

#include "kernels/gpu/backend.h"
#include "kernels/gpu/stream.h"
#include "kernels/gpu/transposed_inputs.h"
#include "kernels/hip/backends.h"
#include "kernels/hip/cdna.h"
#include "kernels/hip/generic_platform.h"
#include "kernels/hip/platform.h"

namespace muster::kernels::hip {
namespace {

enum class Family : uint8_t { kGfx942, kGfx950, kOther };

#if defined(__gfx942__)
constexpr Family kCompiled = Family::kGfx942;
#elif defined(__gfx950__)
constexpr Family kCompiled = Family::kGfx950;
#else
constexpr Family kCompiled = Family::kOther;
#endif

template <Family kFamily>
class FamilyStream : public gpu::Stream {
 public:
  static constexpr bool kBeingCompiled = kFamily == kCompiled;

  using Stream::Stream;

  template <typename Kernel>
  Status Launch(const Kernel& kernel, int64_t blocks) const {
    return Stream::Launch<Kernel, FamilyStream>(kernel, blocks);
  }
};

template <Family kFamily, typename P>
std::unique_ptr<Backend> MakeBackend(void* stream, int multiprocessors) {
  using Queue = FamilyStream<kFamily>;
  return std::make_unique<gpu::WithTransposedInputs<gpu::GpuBackend<P, Queue>>>(
      "hip", Queue(stream, multiprocessors));
}

}  // namespace

Status Open(Backends& backends, void* stream) {
  int device = 0;
  hipDeviceProp_t properties = {};
  Status status = gpu::FindDevice(device);
  if (status.ok())
    status = gpu::Check(hipGetDeviceProperties(&properties, device), "asking about the GPU");
  if (!status.ok()) return status;
  const std::string with_features = properties.gcnArchName;  // As in gfx942:sramecc+:xnack-
  const std::string architecture = with_features.substr(0, with_features.find(':'));
  // The runtime is not asked, as some versions abort when they find no code.
  if (std::string(" " MUSTER_HIP_ARCHITECTURES " ").find(" " + architecture + " ") ==
      std::string::npos) {
    return gpu::NoCodeFor(properties.name, architecture,
                          "build it with -DCMAKE_HIP_ARCHITECTURES=" + architecture);
  }
  const auto make = architecture == "gfx942" ? MakeBackend<Family::kGfx942, Platform<Cdna>>
                    : architecture == "gfx950"
                        ? MakeBackend<Family::kGfx950, Platform<Cdna, /*kOcp=*/true>>
                        : MakeBackend<Family::kOther, GenericPlatform<Cdna>>;
  backends.push_back(make(stream, properties.multiProcessorCount));
  return {};
}

}  // namespace muster::kernels::hip
