#include "worker/runners/gpu_fault.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(GpuFault, KnowsEachLibrarysWordsForALackOfMemory) {
  for (const char* text : {
           "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
           "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.",
           "torch.OutOfMemoryError: Allocation on device 0 would exceed allowed memory.",
           "torch.AcceleratorError: CUDA error: out of memory",
           "RuntimeError: CUDA driver error: out of memory",
           "cudaMalloc failed: out of memory",
           "CUDARuntimeError: cudaErrorMemoryAllocation",
           "cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY",
           "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
           "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
           "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
           "hipMalloc returned hipErrorOutOfMemory",
           "HIPBLAS_STATUS_ALLOC_FAILED when calling `hipblasCreate(handle)`",
           "RuntimeError: Triton Error [CUDA]: out of memory",
           "RuntimeError: Triton Error [HIP]:  Code: 2, Messsage: out of memory",
           "OutOfMemoryError: Out of memory allocating 8,192 bytes (allocated so far: 0 bytes).",
           "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.",
           "RESOURCE_EXHAUSTED: Failed to allocate request for 1.00GiB on device ordinal 0",
       }) {
    EXPECT_TRUE(MentionsLackOfGpuMemory(text)) << text;
    EXPECT_FALSE(MentionsStickyGpuError(text)) << text;
  }
}

TEST(GpuFault, TakesNoOtherShortageForALackOfMemory) {
  for (const char* text : {
           "OutOfResources: out of resource: shared memory, Required: 262144, Hardware limit: 1",
           "No valid triton configs. OutOfMemoryError: out of resource: triton_mm Required: 262144",
           "CUDA error: too many resources requested for launch",
           "Failed: DID NOT RAISE <class 'torch.OutOfMemoryError'>",
           "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes",
           "sqlite3.OperationalError: out of memory",
           "RESOURCE_EXHAUSTED: Received message larger than max",
       }) {
    EXPECT_FALSE(MentionsLackOfGpuMemory(text)) << text;
  }
}

}  // namespace
}  // namespace muster
