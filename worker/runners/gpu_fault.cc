#include "worker/runners/gpu_fault.h"

#include <re2/re2.h>

namespace muster {

bool MentionsStickyGpuError(const std::string& text) {
  static const LazyRE2 kSticky = {
      "(?i)"
      // The runtimes' own descriptions.
      "an illegal (memory access|instruction) was encountered|device-side assert triggered|"
      "unspecified launch failure|the launch timed out and was terminated|"
      "uncorrectable (ECC|NVLink) error|operation not supported on global/shared address space|"
      "invalid access of peer GPU memory|"
      // Words that only mean this beside the name of a GPU runtime.
      R"(\b(cuda|hip)(\b|error|_).*(misaligned address|hardware stack error|)"
      "invalid program counter|illegal (memory access|address|instruction))|"
      // The names of the error codes.
      R"(\b(cuda|hip)_?error_?(illegal_?(address|instruction)|launch_?(failure|failed|timeout)|)"
      "misaligned_?address|assert|hardware_?stack_?error|invalid_?(pc|address_?space)|"
      "contained|tensor_?memory_?leak|"
      R"((ecc_?|nvlink_?)(un|not)correctable)\b|)"
      // What ROCm prints before it aborts.
      "memory access fault by GPU|HW exception by GPU|memory critical error by agent|"
      "HSA_STATUS_ERROR_(MEMORY_(APERTURE_VIOLATION|FAULT)|EXCEPTION|ILLEGAL_INSTRUCTION|FATAL)",
      RE2::Latin1};
  return RE2::PartialMatch(text, *kSticky);
}

bool MentionsLackOfGpuMemory(const std::string& text) {
  // Not the name OutOfMemoryError, which Inductor also gives to a lack of shared memory.
  static const LazyRE2 kLack = {
      "(?i)"
      // The runtimes' description, as torch, Triton and NCCL pass it on.
      R"(\b(cuda|hip)(\b|error|malloc|_).{0,80}\bout of memory|)"
      // The names of the error codes, of the runtimes and of libraries such as cuBLAS.
      R"(\b(cuda|hip)_?error_?(out_?of_?memory|memory_?allocation)\b|)"
      R"(\b(cu|hip)(blas|dnn|fft|rand|solver|sparse)\w*_alloc(ation)?_failed\b|)"
      R"(\brocblas_status_memory_error\b|\bHSA_STATUS_ERROR_OUT_OF_RESOURCES\b|)"
      // What cuBLAS says if there is no room for its handle.
      "CUBLAS_STATUS_NOT_INITIALIZED when calling .cublasCreate|"
      // torch with cudaMallocAsync; CuPy; JAX.
      "OutOfMemoryError: Allocation on device|"
      R"(out of memory allocating [\d,]+ bytes \(allocated so far|)"
      "RESOURCE_EXHAUSTED: .{0,200}(out of memory|failed to allocate)",
      RE2::Latin1};
  return RE2::PartialMatch(text, *kLack);
}

}  // namespace muster
