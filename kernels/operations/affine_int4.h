// 4-bit weights whose scales and zero points are floats of any type, as tinygemm has them. A code
// in 0..15 stands for (code - 8) * scale + zero point. What operations.h says of all arguments
// holds.

#ifndef MUSTER_KERNELS_OPERATIONS_AFFINE_INT4_H_
#define MUSTER_KERNELS_OPERATIONS_AFFINE_INT4_H_

#include <cstdint>
#include <optional>

#include "kernels/arguments.h"
#include "kernels/needs.h"

namespace muster::kernels {

// An N x K matrix of weights. Each group of consecutive codes in a row has its own grid.
struct AffineInt4Weights {
  Matrix<const uint8_t> packed;  // N x K/2; the even column is in the low nibble.
  FloatsIn scales;               // N x K/group_size; finite or NaN.
  // Shaped as `scales`, but of a type of their own; finite or NaN. Without them, each is 0.
  std::optional<FloatsIn> zero_points;
  int64_t group_size = 0;  // One of kInt4GroupSizes; divides K.
};

// Spreads each group's grid from its least value to its greatest. Every step is in f32, and uses
// the scale and the zero point as they are stored, rounded to their types:
//   scale      = (greatest - least) / 15, but at least the least normal value of its type
//   zero point = least + 8 * scale
//   code       = (weight - (zero point - 8 * scale)) / scale, rounded to nearest even and clamped
// If the group holds a NaN or an infinity, or its grid overflows, its scale and zero point are NaN
// and its codes are 8.
struct QuantizeAffineInt4Args {
  FloatsIn weights;        // N x K
  int64_t group_size;      // One of kInt4GroupSizes; divides K.
  Matrix<uint8_t> packed;  // N x K/2
  FloatsOut scales;        // N x K/group_size
  FloatsOut zero_points;   // N x K/group_size
};

// out(i, j) = the sum over k of a(i, k) * b(j, k), kept in f32 and rounded to the type of `out`
// once. A kernel may add the zero points' share apart from the rest, so an infinite activation may
// give NaN, and errors are proportional to the sum of |a| * (|(code - 8) * scale| + |zero point|).
struct AffineInt4MatmulArgs {
  FloatsIn a;           // M x K
  AffineInt4Weights b;  // N x K
  FloatsOut out;        // M x N
};

Status CheckArguments(const QuantizeAffineInt4Args& args, Alignments alignments);
Status CheckArguments(const AffineInt4MatmulArgs& args, Alignments alignments);

Needs NeedsOf(const QuantizeAffineInt4Args& args);
Needs NeedsOf(const AffineInt4MatmulArgs& args);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_AFFINE_INT4_H_
