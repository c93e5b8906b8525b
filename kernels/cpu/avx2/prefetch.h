// Prefetches that the compiler keeps: GCC deletes a loop that holds nothing but __builtin_prefetch.

#ifndef MUSTER_KERNELS_CPU_AVX2_PREFETCH_H_
#define MUSTER_KERNELS_CPU_AVX2_PREFETCH_H_

#include <cstdint>

#include "kernels/formats/int4.h"

namespace muster::kernels::cpu {

// The address need not exist. It goes no further than L2, which can wait for more lines at once.
inline void Prefetch(const void* at, int64_t offset) {
  asm volatile("prefetcht1 (%0, %1)" : : "r"(at), "r"(offset));
}

// The scale and the zero point of that group, so many rows further on.
inline void PrefetchFactors(const Int4Weights& b, int64_t row, int64_t group, int64_t ahead) {
  Prefetch(&b.scales(row, group), ahead * b.scales.stride * int64_t{sizeof(Bf16)});
  if (b.zero_points) Prefetch(&(*b.zero_points)(row, group), ahead * b.zero_points->stride);
}

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_AVX2_PREFETCH_H_
