// Preloaded, this makes muster-kernels-hip find a GPU of the architecture in STAND_IN_GFX. All else
// still fails.

#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>

hipError_t hipGetDeviceCount(int* count) {
  *count = 1;
  return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  *device = 0;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int /*device*/) {
  std::snprintf(properties->name, sizeof properties->name, "Stand-in");
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s",
                std::getenv("STAND_IN_GFX"));
  return hipSuccess;
}
