// The block-scaled matmul for at most kFewRows rows, whose time goes into reading B. So B is
// decoded in registers only, and the product of two scales is applied to a short sum.

#ifndef MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DOTS_H_
#define MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DOTS_H_

#include <cstdint>
#include <memory>

#include "kernels/cpu/block_scaled_routines.h"

namespace muster::kernels::cpu::avx2 {

// Holds the elements of A's rows, without their scales, in the form that it multiplies.
class Dots {
 public:
  // Rows of scales have zeros after them, as far as a multiple of this many and eight more.
  static constexpr int64_t kScaleStep = 8;
  // How far ahead of its use B is prefetched, in bytes.
  static constexpr int64_t kAhead = 1024;

  virtual ~Dots() = default;

  // Gives each row of A's dot product with one row of B's codes. For each row of A, `scales` holds
  // the products of its blocks' scales with B's.
  virtual void Multiply(const uint8_t* codes, Matrix<const float> scales, float* sums) const = 0;
};

using MakeDots = std::unique_ptr<Dots> (*)(const BlockProduct& product);

// Takes any formats.
std::unique_ptr<Dots> MakeFloatDots(const BlockProduct& product);

// For a B of 4-bit codes, and an A whose elements are small multiples of its least.
std::unique_ptr<Dots> MakeByteDots(const BlockProduct& product);
bool SuitsByteDots(const BlockProduct& product);

void MultiplyByDots(const BlockProduct& product, MakeDots make_dots, const StoreSums& store,
                    const Threads& threads);

}  // namespace muster::kernels::cpu::avx2

#endif  // MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DOTS_H_
