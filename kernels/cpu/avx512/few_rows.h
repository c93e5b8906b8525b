// For up to kFewRows rows of A, vectors run along K, and B is decoded in registers.

#ifndef MUSTER_KERNELS_CPU_AVX512_FEW_ROWS_H_
#define MUSTER_KERNELS_CPU_AVX512_FEW_ROWS_H_

#include "kernels/cpu/few_rows.h"

namespace muster::kernels::cpu::avx512 {

// Rows of B that are multiplied at once. They share the loads of A, and hide each other's latency.
inline constexpr int kBundle = 4;

// multiply(rows, sums) gets the kBundle rows of B, the last repeated if need be, and writes
// sums[row of A * kFewColumns + place in the bundle].
template <typename Multiply>
void ForEachBundle(const Shape& shape, Multiply multiply, const StoreSums& store,
                   const Threads& threads) {
  const auto run = [&](int64_t begin, int64_t end, float* sums) {
    for (int64_t col = begin; col < end; col += kBundle) {
      int64_t rows[kBundle];
      for (int j = 0; j < kBundle; ++j) rows[j] = std::min(col + j, end - 1);
      multiply(rows, &sums[col - begin]);
    }
  };
  ForEachRunOfColumns(shape, kBundle, run, store, threads);
}

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_FEW_ROWS_H_
