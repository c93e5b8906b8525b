// The block-scaled matmul for at most kFewRows rows, where both operands are fp8 or both e2m1.

#ifndef MUSTER_KERNELS_CPU_AVX512_BLOCK_SCALED_DOTS_H_
#define MUSTER_KERNELS_CPU_AVX512_BLOCK_SCALED_DOTS_H_

#include <optional>

#include "kernels/cpu/avx2/block_scaled_dots.h"

namespace muster::kernels::cpu::avx512 {

inline std::optional<Fp8Format> Fp8Of(const BlockOperand& matrix) {
  return Spec(matrix.format.element).fp8;
}

// Null for other formats.
avx2::MakeDots DotsFor(const BlockProduct& product);

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_BLOCK_SCALED_DOTS_H_
