// 2:4 sparse fp8: of each quad, which is four consecutive weights of a row, two are kept. What
// operations.h says of all arguments holds for these.

#ifndef MUSTER_KERNELS_OPERATIONS_SPARSE_H_
#define MUSTER_KERNELS_OPERATIONS_SPARSE_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/arguments.h"
#include "kernels/needs.h"

namespace muster::kernels {

// A byte of positions covers this many columns, so it divides K.
inline constexpr int64_t kSparseColumnsPerByte = 8;

// An N x K matrix. Each quad has a nibble of `positions`, the even quad the low one. Its bits 0-1
// and 2-3 are the places of the two kept weights within the quad, the lesser place first. That is
// the nibble which tensor cores read; the order in which a library stores the nibbles is its own.
template <typename Byte>
struct SparseMatrix {
  Fp8Format format;        // One of kSignedFp8Formats.
  Matrix<Byte> values;     // N x K/2: the codes of the kept weights, in order.
  Matrix<Byte> positions;  // N x K/8
};

// Keeps the two greatest magnitudes of each quad, so a matrix that is already 2:4 loses nothing.
// NaN counts as the greatest. Which of several equals are kept is unspecified.
struct CompressSparseArgs {
  Matrix<const uint8_t> dense;  // N x K, in the format of `out`.
  SparseMatrix<uint8_t> out;
};

// Fp8MatmulArgs with a sparse B. Whether a NaN or an infinity of A reaches a sum through a weight
// that was not kept is unspecified. So is a sum over a quad whose places are not in order.
struct SparseMatmulArgs {
  Fp8Operand a;                       // M x K
  SparseMatrix<const uint8_t> b;      // N x K
  std::span<const float> b_scales;    // One for the tensor, or one for each row.
  FloatsOut out;                      // M x N
  std::optional<FloatsIn> bias = {};  // 1 x N, added to every row.
};

// Alignments::operands applies to A and to the values of B, but not to its positions.
Status CheckArguments(const CompressSparseArgs& args, Alignments alignments);
Status CheckArguments(const SparseMatmulArgs& args, Alignments alignments);

Needs NeedsOf(const CompressSparseArgs& args);
Needs NeedsOf(const SparseMatmulArgs& args);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_SPARSE_H_
