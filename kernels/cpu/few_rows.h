// Shares out the columns of a product of up to kFewRows rows, and stores them a run at a time.

#ifndef MUSTER_KERNELS_CPU_FEW_ROWS_H_
#define MUSTER_KERNELS_CPU_FEW_ROWS_H_

#include "kernels/cpu/gemm.h"
#include "kernels/needs.h"

namespace muster::kernels::cpu {

inline constexpr int64_t kFewColumns = 256;

// multiply(begin, end, sums) gets a run of rows of B that starts at a multiple of `step`, and
// writes sums[row of A * kFewColumns + row of B - begin].
template <typename Multiply>
void ForEachRunOfColumns(const Shape& shape, int64_t step, Multiply multiply,
                         const StoreSums& store, const Threads& threads) {
  threads.For({shape.n, shape.m * shape.k, step, kFewColumns}, [&](int64_t begin, int64_t end) {
    float sums[kFewRows * kFewColumns];
    multiply(begin, end, sums);
    for (int64_t row = 0; row < shape.m; ++row) {
      store(row, begin, end - begin, &sums[row * kFewColumns]);
    }
  });
}

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_FEW_ROWS_H_
