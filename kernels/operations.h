// The arguments of each operation, shared by the references and by every backend. They point into
// the backend's own memory, and an output overlaps no other argument. Where a result is NaN, its
// sign and payload are unspecified.

#ifndef MUSTER_KERNELS_OPERATIONS_H_
#define MUSTER_KERNELS_OPERATIONS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/float_matrix.h"
#include "kernels/formats/fp8.h"
#include "kernels/formats/int4.h"
#include "kernels/matrix.h"

namespace muster::kernels {

enum class Operation : uint8_t {
  kCastToFp8,
  kCastFromFp8,
  kQuantizeFp8,
  kQuantizeMx,
  kCastTranspose,
  kQuantizeInt4,
  kPackInt4,
  kUnpackInt4,
  kFp8Matmul,
  kW4a16Matmul,
  kW4a8Matmul,
  // The arguments of these are in the folder operations/.
  kQuantizeBlocks,
  kBlockMatmul,
  kGroupedMatmul,
  kQuantizeInt8,
  kInt8Matmul,
  kQuantizeAffineInt4,
  kAffineInt4Matmul,
  kCompressSparse,
  kSparseMatmul,
  kQuantizeCodebook,
  kDequantizeCodebook,
};

// Rounds to nearest, ties to even. For e8m0fnu ties go up, and zero and negatives become NaN.
struct CastToFp8Args {
  Fp8Format format;
  Overflow overflow;
  FloatsIn in;
  Matrix<uint8_t> out;
};

// Exact, except that e8m0fnu can overflow or underflow f16.
struct CastFromFp8Args {
  Fp8Format format;
  Matrix<const uint8_t> in;
  FloatsOut out;
};

// A scale is the greatest magnitude that it covers over the format's largest value, but at least
// 2^-126; it is NaN if it covers a NaN or an infinity. A code is the saturating cast of value /
// scale, a true f32 division.
struct QuantizeFp8Args {
  Fp8Format format;  // One of kSignedFp8Formats, here and in all that follows.
  FloatsIn in;
  Matrix<uint8_t> codes;
  std::span<float> scales;  // One for the tensor, or one for each row.
};

// The same for each kMxBlock, with a scale of 2^(floor(log2(greatest magnitude)) - e), but at least
// 2^-127, where 2^e is the format's largest power of two.
struct QuantizeMxArgs {
  Fp8Format format;
  FloatsIn in;             // M x K; kMxBlock divides K.
  Matrix<uint8_t> codes;   // M x K
  Matrix<uint8_t> scales;  // M x K/kMxBlock, in e8m0fnu.
};

// Writes the saturating cast of in / scale in both layouts, and reads `in` once.
struct CastTransposeArgs {
  Fp8Format format;
  FloatsIn in;                   // M x K
  std::span<const float> scale;  // Just one.
  Matrix<uint8_t> out;           // M x K
  Matrix<uint8_t> transposed;    // K x M
};

// Gives each group the grid of ChooseGrid, and each weight the nearest code on it.
struct QuantizeInt4Args {
  FloatsIn weights;                            // N x K
  int64_t group_size;                          // One of kInt4GroupSizes; divides K.
  Matrix<uint8_t> codes;                       // N x K, one code to a byte.
  Matrix<Bf16> scales;                         // N x K/group_size
  std::optional<Matrix<uint8_t>> zero_points;  // Shaped as `scales`; absent for symmetric grids.
};

// Keeps the low nibble of each code. When K is odd, the last high nibble of a row is zero.
struct PackInt4Args {
  Matrix<const uint8_t> codes;  // N x K
  Matrix<uint8_t> packed;       // N x ceil(K/2)
};

struct UnpackInt4Args {
  Matrix<const uint8_t> packed;  // N x ceil(K/2)
  Matrix<uint8_t> codes;         // N x K
};

// Of scales that are one for the tensor, or one for each row.
template <typename Float>
constexpr Float& ScaleOfRow(std::span<Float> scales, int64_t row) {
  return scales[scales.size() == 1 ? 0 : row];
}

struct Fp8Operand {
  Fp8Format format;
  Matrix<const uint8_t> codes;
  std::span<const float> scales;  // One for the tensor, or one for each row.
};

// Each matmul gives out(i, j) = the sum over k of a(i, k) * b(j, k), where an operand's values
// include their scales. Sums are kept in f32, and rounded to the type of `out` once.
struct Fp8MatmulArgs {
  Fp8Operand a;                       // M x K
  Fp8Operand b;                       // N x K
  FloatsOut out;                      // M x N
  std::optional<FloatsIn> bias = {};  // 1 x N, added to every row.
};

struct W4a16MatmulArgs {
  Matrix<const Bf16> a;  // M x K
  Int4Weights b;         // N x K
  FloatsOut out;         // M x N
};

struct W4a8MatmulArgs {
  Matrix<const int8_t> a;           // M x K
  std::span<const float> a_scales;  // One for the tensor, or one for each row.
  Int4Weights b;                    // N x K
  FloatsOut out;                    // M x N
};

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_H_
