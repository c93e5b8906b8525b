// Values for the operands of block-scaled matmuls.

#ifndef MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_OPERANDS_H_
#define MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_OPERANDS_H_

#include <cstdint>
#include <string_view>

#include "kernels/validate/cases/block_scaled_buffers.h"
#include "kernels/validate/random.h"

namespace muster::kernels::validate {

enum class BlockPattern : uint8_t {
  // Integers up to 4, and scales that are powers of two from 1/4 to 2. A block's sum|a*b| is under
  // kExactSumLimit, and up to K = 2^14 every partial sum is exact in f32.
  kExact,
  // The same, but in each column of blocks one operand's scales are as much greater as the other's
  // are less, over nearly all of their range. There is no tensor's scale.
  kFarScales,
  kSignedScales,  // kExact with negative and zero scales, where the format has them.
  kSpareBits,     // kExact with ones in bits that belong to no code.
  kNonFinite,     // kExact with a few NaN scales, and NaN and infinite elements.
  // Only the scales, over positive elements. With both signs, an infinite scale gives a NaN too.
  kNanScales,

  // Sums of these are rounded.
  kBell,
  kPositive,  // With nothing to cancel, the bound is at its tightest.
  kAnyFinite,
  kSubnormal,
};

std::string_view NameOf(BlockPattern pattern);
constexpr bool IsExact(BlockPattern pattern) { return pattern <= BlockPattern::kNanScales; }

struct BlockOperands {
  BlockBuffers a;
  BlockBuffers b;
};

// B has a matrix for each group. If it takes a tensor's scale, it has one for each group too,
// unless `share_tensor_scale`.
struct OperandsSetup {
  BlockPattern pattern;
  BlockFormat a;
  BlockFormat b;
  Shape shape;
  int64_t groups = 1;
  bool share_tensor_scale = false;
};

BlockOperands MakeOperands(Random& random, const OperandsSetup& setup, int64_t alignment);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_OPERANDS_H_
