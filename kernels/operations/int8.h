// int8 weights and activations. A code stands for (code - zero point) * scale. What operations.h
// says of all arguments holds for these.

#ifndef MUSTER_KERNELS_OPERATIONS_INT8_H_
#define MUSTER_KERNELS_OPERATIONS_INT8_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/arguments.h"
#include "kernels/needs.h"

namespace muster::kernels {

// Up to this K, no sum of products can overflow 32 bits, whatever the zero point.
inline constexpr int64_t kInt8LargestDepth = 1 << 16;

// Where `low` and `high` are the least and the greatest of zero and the values that a scale covers,
// in f32 with true divisions, and rounding to nearest even:
//   without zero points   scale = max(high, -low) / 127
//   with them             scale = (high / 2 - low / 2) / 127.5, zero point = -128 -
//   round(low/scale) code = round(value / scale) + zero point, clamped
// A scale is at least 2^-126. If it covers a NaN or an infinity it is NaN, and its zero point and
// codes are 0.
struct QuantizeInt8Args {
  FloatsIn in;                                        // M x K
  Matrix<int8_t> codes;                               // M x K
  std::span<float> scales;                            // One for the tensor, or one for each row.
  std::optional<std::span<int8_t>> zero_points = {};  // One for each scale.
};

struct Int8Operand {
  Matrix<const int8_t> codes;
  std::span<const float> scales;  // One for the tensor, or one for each row.
};

// out(i, j) = the sum over k of (a(i, k) - zero point) * b(j, k), which is exact, times both
// scales, plus the bias. Those steps are in f32 or better, and the result is rounded to the type of
// `out`.
struct Int8MatmulArgs {
  Int8Operand a;                      // M x K; K is at most kInt8LargestDepth.
  Int8Operand b;                      // N x K
  FloatsOut out;                      // M x N
  std::optional<FloatsIn> bias = {};  // 1 x N, added to every row.
  std::optional<std::span<const int8_t>> a_zero_points = {};  // One for each scale of A.
};

Status CheckArguments(const QuantizeInt8Args& args, Alignments alignments);
Status CheckArguments(const Int8MatmulArgs& args, Alignments alignments);

Needs NeedsOf(const QuantizeInt8Args& args);
Needs NeedsOf(const Int8MatmulArgs& args);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_INT8_H_
