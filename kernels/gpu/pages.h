// Device::Map by the virtual memory calls of CUDA's driver and of HIP, which differ only in names.

#ifndef MUSTER_KERNELS_GPU_PAGES_H_
#define MUSTER_KERNELS_GPU_PAGES_H_

#include <memory>
#include <span>
#include <vector>

#include "kernels/device.h"
#include "kernels/gpu/runtime.h"

#ifdef __HIP__
#define MUSTER_PAGES(name, ...) Check(hipMem##name(__VA_ARGS__), "mapping").ok()
#else
#include <cuda.h>
#define MUSTER_PAGES(name, ...) \
  (CallDriver<decltype(cuMem##name)>("cuMem" #name, __VA_ARGS__) == CUDA_SUCCESS)
#endif

namespace muster::kernels::gpu {

// A range of the current device's addresses, parts of which have memory behind them.
class Pages {
 public:
  // Zero if the device cannot do this.
  static size_t Granularity() {
    const Properties properties = OnCurrentDevice();
    size_t bytes = 0;
    return MUSTER_PAGES(GetAllocationGranularity, &bytes, &properties, kLeastGranularity) ? bytes
                                                                                          : 0;
  }

  Pages() = default;
  Pages(const Pages&) = delete;
  ~Pages() {
    for (const Device::Range& range : mapped_) {
      static_cast<void>(MUSTER_PAGES(Unmap, At(range.offset), range.bytes));
    }
    for (const Handle handle : handles_) static_cast<void>(MUSTER_PAGES(Release, handle));
    if (bytes_ > 0) static_cast<void>(MUSTER_PAGES(AddressFree, start_, bytes_));
  }

  std::byte* data() const { return reinterpret_cast<std::byte*>(start_); }

  bool Reserve(size_t bytes) {
    if (!MUSTER_PAGES(AddressReserve, &start_, bytes, Granularity(), Address{}, 0)) return false;
    bytes_ = bytes;
    return true;
  }

  bool Back(Device::Range range) {
    const Properties properties = OnCurrentDevice();
    Handle handle = {};
    if (!MUSTER_PAGES(Create, &handle, range.bytes, &properties, 0)) return false;
    handles_.push_back(handle);
    if (!MUSTER_PAGES(Map, At(range.offset), range.bytes, 0, handle, 0)) return false;
    mapped_.push_back(range);
    const Access access = {properties.location, kReadAndWrite};
    return MUSTER_PAGES(SetAccess, At(range.offset), range.bytes, &access, 1);
  }

 private:
#ifdef __HIP__
  using Address = void*;
  using Handle = hipMemGenericAllocationHandle_t;
  using Properties = hipMemAllocationProp;
  using Access = hipMemAccessDesc;
  static constexpr auto kPinned = hipMemAllocationTypePinned;
  static constexpr auto kOnDevice = hipMemLocationTypeDevice;
  static constexpr auto kReadAndWrite = hipMemAccessFlagsProtReadWrite;
  static constexpr auto kLeastGranularity = hipMemAllocationGranularityMinimum;
#else
  using Address = CUdeviceptr;
  using Handle = CUmemGenericAllocationHandle;
  using Properties = CUmemAllocationProp;
  using Access = CUmemAccessDesc;
  static constexpr auto kPinned = CU_MEM_ALLOCATION_TYPE_PINNED;
  static constexpr auto kOnDevice = CU_MEM_LOCATION_TYPE_DEVICE;
  static constexpr auto kReadAndWrite = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  static constexpr auto kLeastGranularity = CU_MEM_ALLOC_GRANULARITY_MINIMUM;

  // Through the runtime, so that the program starts where there is no driver.
  template <typename Function, typename... Arguments>
  static CUresult CallDriver(const char* name, Arguments... arguments) {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
    if (function == nullptr) return CUDA_ERROR_NOT_FOUND;
    return reinterpret_cast<Function*>(function)(arguments...);
  }
#endif

  static Properties OnCurrentDevice() {
    Properties properties = {};
    properties.type = kPinned;
    properties.location.type = kOnDevice;
    static_cast<void>(FindDevice(properties.location.id));  // If not, the next call fails.
    return properties;
  }

  Address At(size_t offset) const { return reinterpret_cast<Address>(data() + offset); }

  Address start_ = {};
  size_t bytes_ = 0;
  std::vector<Handle> handles_;
  std::vector<Device::Range> mapped_;
};

inline Status MapPages(size_t bytes, std::span<const Device::Range> backed,
                       std::shared_ptr<std::byte>& memory) {
  const auto pages = std::make_shared<Pages>();
  if (!pages->Reserve(bytes)) {
    return {Status::Code::kUnimplemented,
            Concat("its device cannot reserve ", bytes, " bytes of addresses")};
  }
  for (const Device::Range& range : backed) {
    if (pages->Back(range)) continue;
    return {Status::Code::kDevice,
            Concat(MUSTER_RUNTIME_NAME " error while mapping ", range.bytes, " bytes")};
  }
  memory = {pages, pages->data()};
  return {};
}

}  // namespace muster::kernels::gpu

#undef MUSTER_PAGES

#endif  // MUSTER_KERNELS_GPU_PAGES_H_
