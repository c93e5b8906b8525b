// The block-scaled quantiser and matmuls. What operations.h says of all arguments holds for these.

#ifndef MUSTER_KERNELS_OPERATIONS_BLOCK_SCALED_H_
#define MUSTER_KERNELS_OPERATIONS_BLOCK_SCALED_H_

#include <cstdint>
#include <span>

#include "kernels/arguments.h"
#include "kernels/formats/blocks.h"
#include "kernels/needs.h"

namespace muster::kernels {

// A matrix whose values are each an element, times its block's scale, times the tensor's scale.
template <typename Byte>
struct BlockMatrix {
  BlockFormat format;
  int64_t cols;        // In elements. The columns and strides of the two views are in bytes.
  Matrix<Byte> codes;  // rows x format.CodeBytes(cols)
  // format.ScaleRows(rows) x format.ScaleBytes(cols). Each row is aligned to the size of a scale.
  // If they are column-major, whole scales are transposed, and whole bytes of the codes.
  Matrix<Byte> scales;
  // Empty, which stands for 1; or just one, if TakesTensorScale. It is an input even to the
  // quantiser. Like all the rest it is in the backend's memory.
  std::span<const float> tensor_scale = {};

  constexpr int64_t rows() const { return codes.rows; }
  constexpr BlockMatrix<const Byte> AsConst() const {
    return {format, cols, codes.AsConst(), scales.AsConst(), tensor_scale};
  }
};

using BlockOperand = BlockMatrix<const uint8_t>;

// Gives each block the scale that `rounding` defines. A code is the saturating cast, to nearest
// with ties to even, of value / (block's scale * tensor's scale), in f32 with a true division. The
// codes of a block whose scale is NaN are unspecified. So is everything, unless the tensor's scale
// is NaN or from 2^-120 to 2^119, as TensorScaleFor's is.
struct QuantizeBlocksArgs {
  FloatsIn in;               // M x K
  BlockMatrix<uint8_t> out;  // M x K
  // kFloor or kRceil for e8m0fnu scales, and kNearest for the others.
  ScaleRounding rounding = ScaleRounding::kNearest;
};

// out(i, j) = the sum over k of a(i, k) * b(j, k). The operands' blocks have the same number of
// columns; all else in their formats may differ. Scales are finite or NaN, of either sign, and a
// NaN makes NaN of every sum that its block has a part in. Sums are kept in f32, and rounded to the
// type of `out` once. A kernel may apply block scales to the elements, or their product to a
// block's sum, and the tensors' scales come last: what leaves f32's normal range on either way may
// overflow or be lost.
struct BlockMatmulArgs {
  BlockOperand a;  // M x K
  BlockOperand b;  // N x K
  FloatsOut out;   // M x N
};

// The same for G groups of consecutive rows of A, each with a B of its own. Group g is the rows of
// A and of `out` from ends[g - 1], or 0, up to ends[g], and may be empty. An end counts as no less
// than the one before it and no more than M, so that none leads outside the operands. What the rows
// of `out` from the last end on hold afterwards is unspecified. A's blocks take no notice of
// groups.
struct GroupedMatmulArgs {
  BlockOperand a;  // M x K
  // G matrices of N x K, one below the other, each with blocks of its own: the codes have G * N
  // rows and the scales G * ScaleRows(N). The tensor's scale may also be one for each group.
  BlockOperand b;
  std::span<const int32_t> ends;  // G. Only the kernel reads them.
  FloatsOut out;                  // M x N

  constexpr int64_t groups() const { return static_cast<int64_t>(ends.size()); }

  // Where a group ends, given where it begins. This reads the backend's memory.
  constexpr int64_t End(int64_t group, int64_t begin) const {
    const int64_t end = ends[group];
    return end < begin ? begin : end > out.rows ? out.rows : end;
  }

  // The N x K matrix of one group, if B is row-major.
  constexpr BlockOperand BOf(int64_t group) const {
    const int64_t n = out.cols;
    const int64_t scale_rows = b.format.ScaleRows(n);
    return {b.format,
            b.cols,
            {b.codes.Row(group * n), n, b.codes.cols, b.codes.stride},
            {b.scales.Row(group * scale_rows), scale_rows, b.scales.cols, b.scales.stride},
            b.tensor_scale.size() > 1 ? b.tensor_scale.subspan(group, 1) : b.tensor_scale};
  }
};

// Alignments::operands applies to a matmul's codes, and Alignments::epilogue to its output.
Status CheckArguments(const QuantizeBlocksArgs& args, Alignments alignments);
Status CheckArguments(const BlockMatmulArgs& args, Alignments alignments);
Status CheckArguments(const GroupedMatmulArgs& args, Alignments alignments);

// Needs::blocks has the formats, and Needs::formats has those of the element formats that are fp8
// ones.
Needs NeedsOf(const QuantizeBlocksArgs& args);
Needs NeedsOf(const BlockMatmulArgs& args);
Needs NeedsOf(const GroupedMatmulArgs& args);

// The same before there are arguments. A quantiser has one format and no shape, and a matmul those
// of A and B.
Needs BlockNeeds(Operation operation, std::span<const BlockFormat> formats, Shape shape = {},
                 FloatType out = FloatType::kF32);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_BLOCK_SCALED_H_
